"""Compares two releases of a module, without running either."""

"""Compares two releases of a module, and says what the difference does to a caller."""

"""Vendored copies of remote modules, as far as the repository shows them. Nothing here goes online."""

"""Edits, YAML with positions, and the hiding of secrets."""

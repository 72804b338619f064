"""Module sources, provider addresses and git refs, from text to values."""

"""Chooses, writes and verifies module pins."""

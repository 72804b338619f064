"""Writes and verifies both kinds of lock, for `lock` and for the commands that keep them up to date."""

"""Runs the offline rules over a project, for the hooks, `check`, `init` and `pin`."""

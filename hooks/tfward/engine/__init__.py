"""The work of each command: load once, run the rules, and hand back values for a report."""

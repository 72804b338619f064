"""One package for each command. Its `command.py` has `configure(parser)` and `run(options)`."""

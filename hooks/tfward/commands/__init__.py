"""One module per command: `configure(parser)` adds its options, and `run(options)` returns the exit code."""

"""Pure functions from the model to findings, in one file for each hook. Nothing here reads a file."""

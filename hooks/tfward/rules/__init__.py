"""Pure functions from the model to findings. Nothing here reads a file or the network."""

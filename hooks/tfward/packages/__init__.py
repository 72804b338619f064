"""What a module package is, wherever it comes from: its identity, its content, and the graph of calls."""

"""From results to text. One module per output format."""

"""What a person sees in a terminal: safe text, progress bars and diffs."""

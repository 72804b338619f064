"""One reader for each kind of file that names modules outside a `module` block."""

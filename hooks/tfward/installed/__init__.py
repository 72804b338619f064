"""What `init` put on disk: its manifest, the tree of modules, and their packages."""

"""The disk, git, other processes and the clock."""

"""The repository's files: on disk, in git's index and in commits, and the records under `.tfward/`."""

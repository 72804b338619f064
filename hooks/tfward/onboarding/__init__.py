"""Works out the files that `tfward init` writes."""

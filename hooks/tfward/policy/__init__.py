"""`.tfward.toml`, the settings that it gives a file, and the catalogue of rules."""

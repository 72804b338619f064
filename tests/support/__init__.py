"""What the tests and the benchmark set up: repositories, registries and the real tools."""

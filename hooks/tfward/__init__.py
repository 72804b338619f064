"""Pre-commit hooks that guard the Terraform and OpenTofu supply chain. Every module here is internal."""

__version__ = "0.4.0"

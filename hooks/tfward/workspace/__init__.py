"""From files and git's index to Terraform modules, locks and tfward's own records."""

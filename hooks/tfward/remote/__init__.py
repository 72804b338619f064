"""The only code that uses the network: registries, mirrors and git remotes."""

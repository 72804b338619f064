"""A repository that publishes a shared policy, and others that extend it."""

from support.repositories import Repository

POLICY = ".tfward.toml"


def publish(path, text, tag="v1.0.0", files=None):
    repository = Repository(path)
    repository.commit({POLICY: text, **(files or {})}, tag=tag)
    return repository


def extends(source, own=""):
    return f'extends = "{source}"\n{own}'


def ban(*sources, reason="It leaks.", **keys):
    """The values of the other keys are written as TOML."""
    listed = ", ".join(f'"{source}"' for source in sources)
    more = "".join(f"{key} = {value}\n" for key, value in keys.items())
    return f'[[deny]]\nsources = [{listed}]\nreason = "{reason}"\n{more}'


def under(shared, own="", files=None):
    """The files of a repository whose shared policy lies in it."""
    return {"org/policy.toml": shared, POLICY: extends("org/policy.toml", own), **(files or {})}

"""The hooks, installed by real pre-commit or prek."""

import json

import pytest

# One worker installs the hook's environment once, and every such test shares it.
installs_hooks = [pytest.mark.usefixtures("offline_installs"), pytest.mark.xdist_group("installs")]


def install(repo, hook_repository, *hooks, runner="pre-commit", stages=("pre-commit",)):
    """Commits everything, with a configuration of these hooks: each an id or a whole entry."""
    entries = [{"id": hook} if isinstance(hook, str) else hook for hook in hooks]
    entry = {"repo": str(hook_repository.path), "rev": "v1", "hooks": entries}
    repo.commit({".pre-commit-config.yaml": json.dumps({"repos": [entry]})})
    repo.run(runner, "install", *(f"--hook-type={stage}" for stage in stages))
    return repo

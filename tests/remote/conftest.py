import pytest

from support.locks import lock_for
from support.repositories import LOCK


@pytest.fixture
def root(folder, registry):
    registry.add_provider()
    return folder.write({LOCK: lock_for(registry, "linux_amd64", "darwin_arm64")})

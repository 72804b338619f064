import pytest

from support.repositories import Repository

RELEASES = ("v1.0.0", "v1.0.1", "v1.1.0", "v2.0.0", "v2.1.0-rc.1", "dns/v1.0.0", "dns/v1.0.5")


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    made = Repository(tmp_path_factory.mktemp("remote"))
    made.at = {}
    for name in ("first", *RELEASES, "main"):
        files = {"main.tf": f"# {name}\n", "dns/main.tf": f"# dns {name}\n"}
        made.at[name] = made.commit(files)
        if name in RELEASES:
            made.git("tag", "-a", "-m", name, name)
    for branch, start in {"stable": "v1.1.0", "v9.0.0": "main", "dns/v1.0.9": "main"}.items():
        made.git("branch", branch, made.at[start])
    made.git("tag", "dns/v1.0.9", made.at["first"])
    made.at["odd"] = made.git("commit-tree", "-p", "main", "-m", "odd", "main^{tree}")
    for tag in ("v1.2", "20240115", "latest"):
        made.git("tag", tag, made.at["odd"])
    return made


@pytest.fixture
def vpc(registry):
    for version in ("1.0.0", "1.0.1", "1.1.0", "2.0.0", "3.0.0-rc.1"):
        registry.add_module("acme/vpc/aws", version, {"main.tf": f"# {version}\n"})
    return "acme/vpc/aws"

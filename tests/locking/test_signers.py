"""Signed releases, with real git, ssh-keygen and gpg."""

import os

import pytest

from support.audited import PLAIN
from support.locked_estates import MODULE_LOCK, entry
from support.repositories import Folder, Repository, module
from support.tools import need, posix_only

pytestmark = [posix_only, pytest.mark.usefixtures("registry")]
POLICY = '[[override]]\nsources = ["file://**"]\nsigners = ["keys/listed"]\n'


class Signer:
    def __init__(self, kind, path):
        self.home = Folder(path)
        self.environment = {**os.environ, "GNUPGHOME": str(path)}
        if kind == "ssh":
            self.home.run(need("ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", "key")
            self.settings = "-c", "gpg.format=ssh", "-c", f"user.signingKey={path}/key"
            self.public = f"{path.name}@example.invalid {self.home.read('key.pub')}"
        else:
            gpg = need("gpg"), "--batch", "--passphrase", "", "--pinentry-mode", "loopback"
            self.home.run(*gpg, "--quick-gen-key", path.name, "ed25519", "sign", env=self.environment)
            self.settings = "-c", f"user.signingKey={path.name}"
            self.public = self.home.run(*gpg, "--armor", "--export", env=self.environment).out

    def git(self, repository, *arguments):
        repository.git(*self.settings, *arguments, env=self.environment)

    def release(self, repository, tag):
        repository.commit({"main.tf": f"# {tag}\n{PLAIN}"})
        self.git(repository, "tag", "-s", "-m", tag, tag)


@pytest.fixture(params=["ssh", "gpg"], scope="module")
def signers(request, tmp_path_factory):
    made = [Signer(request.param, tmp_path_factory.mktemp(name)) for name in ("alice", "mallory")]
    yield made
    for signer in made:
        signer.home.run("gpgconf", "--kill", "gpg-agent", env=signer.environment, check=False)


@pytest.fixture
def upstream(tmp_path, repo, signers):
    upstream = Repository(tmp_path / "upstream")
    signers[0].release(upstream, "v1.0.0")
    repo.write({".tfward.toml": POLICY, "keys/listed": signers[0].public})
    return upstream


def rules_for(repo, upstream, ref, *flags):
    return (
        repo.write({"main.tf": module(upstream.source(ref))}).tfward("lock", "--format", "json", *flags).rules
    )


def test_a_listed_signer_passes_until_it_is_taken_off(repo, upstream, signers):
    assert repo.write({"main.tf": module(upstream.source("v1.0.0"))}).check().rules == ["not-recorded"]
    assert rules_for(repo, upstream, "v1.0.0") == rules_for(repo, upstream, "v1.0.0", "--check") == []
    assert entry(repo, "v1.0.0")["signer"]
    assert repo.check().rules == []
    repo.commit()
    assert repo.stage({"keys/listed": signers[1].public}).check("--hook").rules == ["unsigned-release"]
    assert repo.tfward("install").code == 1


def test_a_signed_commit_and_a_commit_under_a_signed_tag_pass(repo, upstream, signers):
    assert rules_for(repo, upstream, upstream.git("rev-parse", "HEAD")) == []
    signers[0].git(upstream, "commit", "-S", "--allow-empty", "-m", "signed")
    upstream.git("tag", "v1.1.0")
    assert rules_for(repo, upstream, "v1.1.0") == []


@pytest.mark.parametrize("case", ["unsigned", "unlisted", "in the user's keyring", "renamed"])
def test_a_release_is_refused(repo, upstream, signers, case, monkeypatch):
    if case == "unsigned":
        upstream.commit(tag="v2.0.0")
    elif case == "renamed":
        upstream.git("update-ref", "refs/tags/v2.0.0", "refs/tags/v1.0.0")
    else:
        signers[1].release(upstream, "v2.0.0")
    if case == "in the user's keyring":
        home = signers[1].home.write({"allowed": signers[1].public})
        home.write({"gitconfig": f'[gpg "ssh"]\nallowedSignersFile = {home.path}/allowed\n'})
        monkeypatch.setenv("GNUPGHOME", str(home.path))
        monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(home.path / "gitconfig"))
        upstream.git("verify-tag", "v2.0.0")
    assert rules_for(repo, upstream, "v2.0.0", "--accept") == ["unsigned-release"]
    assert "v2.0.0" not in repo.read(MODULE_LOCK)


def test_the_check_verifies_the_signature_again(repo, upstream):
    rules_for(repo, upstream, "v1.0.0")
    upstream.git("tag", "-f", "v1.0.0", "HEAD")
    assert repo.check().rules == []
    assert rules_for(repo, upstream, "v1.0.0", "--check") == ["unsigned-release"]


def test_an_upgrade_passes_over_an_unsigned_release(repo, upstream, signers):
    rules_for(repo, upstream, "v1.0.0")
    signers[0].release(upstream, "v1.1.0")
    upstream.commit({"a": ""}, tag="v1.2.0")
    result = repo.tfward("pin", "--upgrade", "minor")
    assert (result.code, "v1.2.0 is passed over" in result.out) == (0, True), result.text
    assert "v1.1.0" in repo.read("main.tf")
    assert repo.check().rules == []


def test_a_shared_policy_brings_its_keys(repo, upstream, signers, tmp_path):
    policy = Repository(tmp_path / "policy")
    enforced = 'enforce = ["unsigned-release"]\n' + POLICY
    policy.commit({".tfward.toml": enforced, "keys/listed": signers[0].public}, tag="v1.0.0")
    own = f'extends = "{policy.source("v1.0.0")}"\n{POLICY}'
    assert repo.write({".tfward.toml": own, "keys/listed": signers[1].public}).tfward("vendor").code == 0
    signers[1].release(upstream, "v2.0.0")
    assert rules_for(repo, upstream, "v1.0.0") == []
    assert rules_for(repo, upstream, "v2.0.0") == ["unsigned-release"]
    assert "was edited" in repo.write({".tfward/shared/keys/listed": signers[1].public}).tfward("check").err


def test_a_source_that_cannot_be_signed_fails(repo, upstream, registry):
    registry.add_module("acme/net/aws", "1.0.0", {"main.tf": PLAIN})
    repo.write(
        {".tfward.toml": POLICY.replace("file://**", "acme/*"), "main.tf": module("acme/net/aws", "1.0.0")}
    )
    assert repo.tfward("lock", "--format", "json").rules == ["unsigned-release"]


def test_a_signer_is_not_kept_for_another_commit(repo, upstream, signers):
    signers[0].git(upstream, "commit", "-S", "--allow-empty", "-m", "signed")
    assert rules_for(repo, upstream, "main") == []
    upstream.commit({"more.tf": ""})
    assert rules_for(repo, upstream, "main", "--upgrade") == ["unsigned-release"]


def test_a_revoked_key_signs_nothing(repo, tmp_path):
    signer, upstream = Signer("gpg", tmp_path / "alice"), Repository(tmp_path / "upstream")
    signer.release(upstream, "v1.0.0")
    (certificate,) = signer.home.path.glob("openpgp-revocs.d/*")
    revocation = certificate.read_bytes().replace(b":-----BEGIN", b"-----BEGIN")
    signer.home.run("gpg", "--batch", "--import", input=revocation, env=signer.environment)
    revoked = signer.home.run("gpg", "--armor", "--export", env=signer.environment).out
    signer.home.run("gpgconf", "--kill", "gpg-agent", env=signer.environment, check=False)
    assert rules_for(repo.write({".tfward.toml": POLICY, "keys/listed": revoked}), upstream, "v1.0.0") == [
        "unsigned-release"
    ]
    assert rules_for(repo.write({"keys/listed": signer.public}), upstream, "v1.0.0") == []

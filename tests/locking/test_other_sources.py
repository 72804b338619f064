"""Sources that the user's own Terraform or OpenTofu fetches, and tokens from a credentials helper."""

import json
import os
import shutil

import pytest
import trustme

from support.certificates import tls_context
from support.locked_estates import MODULE_LOCK, POLICY, clear_cache, for_tool, says
from support.private_servers import requiring
from support.registry import Registry, sha256, zipped
from support.repositories import Folder, module
from support.servers import free_port, serving
from support.tools import need, posix_only

pytestmark = [posix_only, pytest.mark.usefixtures("registry")]
KEY, SECRET = "tester", "hunter2-hunter2"


def assert_locks_installs_and_vendors(repo, tool, source, newer):
    rules = 'credential-in-source = "off"\nunpinned-archive = "off"\n'
    repo.write({"main.tf": module(source) + says("root", "m"), **for_tool(tool), **POLICY})
    result = repo.write({".tfward.toml": POLICY[".tfward.toml"] + rules}).tfward("lock")
    assert result.code == 0, result.text
    assert SECRET not in result.text + repo.read(MODULE_LOCK)
    repo.commit()
    clear_cache()
    assert repo.tfward("install").code == repo.tfward("lock", "--check").code == 0
    repo.run(tool, "init", "-get=false")
    assert "root 1.0.0" in repo.run(tool, "plan").out
    shutil.rmtree(repo.path / ".terraform")
    repo.run(tool, "init")
    assert repo.tfward("audit", "--format", "json").findings == []
    review = repo.write({"main.tf": module(newer)}).tfward("diff", "--format", "json")
    assert "main.tf" in [file["path"] for file in json.loads(review.out)["reviews"][0]["files"]]
    result = repo.tfward("vendor", ".")
    assert result.code == 0, result.text
    assert SECRET not in result.text + repo.read(".tfward/vendor.json")


def test_s3(repo, tool, tmp_path, monkeypatch):
    port, data = free_port(), Folder(tmp_path / "data")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    settings = {
        "MINIO_ROOT_USER": KEY,
        "MINIO_ROOT_PASSWORD": SECRET,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
    }
    authority = trustme.CA()  # OpenTofu speaks only HTTPS to S3.
    issued = authority.issue_cert("127.0.0.1")
    certificates = {
        "public.crt": issued.cert_chain_pems[0],
        "private.key": issued.private_key_pem,
        "ca": authority.cert_pem,
    }
    tls = Folder(tmp_path / "tls").write({name: pem.bytes() for name, pem in certificates.items()}).path
    for name in ("SSL_CERT_FILE", "AWS_CA_BUNDLE", "CURL_CA_BUNDLE"):
        monkeypatch.setenv(name, str(tls / "ca"))
    command = (
        need("minio"),
        "server",
        "--quiet",
        "--certs-dir",
        tls,
        "--address",
        f"127.0.0.1:{port}",
        data.path,
    )
    bucket = f"https://127.0.0.1:{port}/modules"
    with serving(command, port, env=os.environ | settings):
        put = (
            need("curl"),
            "-fsS",
            "--retry",
            "9",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            f"{KEY}:{SECRET}",
        )
        put += "-H", "x-amz-content-sha256: UNSIGNED-PAYLOAD", "-X", "PUT"
        repo.run(*put, bucket)
        for version in ("1.0.0", "1.1.0"):
            repo.run(
                *put,
                "--data-binary",
                "@-",
                f"{bucket}/net-{version}.zip",
                input=zipped({"main.tf": says(version)}),
            )
        source = f"s3::{bucket}/net-1.0.0.zip?aws_access_key_id={KEY}&aws_access_key_secret={SECRET}"
        failed = repo.write({"main.tf": module(source.replace("1.0.0", "9.0.0"))}).tfward("lock")
        assert (failed.code, SECRET in failed.text) == (2, False)
        assert_locks_installs_and_vendors(repo, tool, source, source.replace("1.0.0", "1.1.0"))


def publish_artifact(server, tag):
    def blob(content, media_type):
        server.routes[f"/v2/net/blobs/sha256:{sha256(content)}"] = content
        return {"mediaType": media_type, "digest": f"sha256:{sha256(content)}", "size": len(content)}

    media_type = "application/vnd.oci.image.manifest.v1+json"
    manifest = {
        "schemaVersion": 2,
        "mediaType": media_type,
        "artifactType": "application/vnd.opentofu.modulepkg",
        "config": blob(b"{}", "application/vnd.oci.empty.v1+json"),
        "layers": [blob(zipped({"main.tf": says(tag)}), "archive/zip")],
    }
    content = json.dumps(manifest).encode()
    headers = {"Content-Type": media_type, "Docker-Content-Digest": f"sha256:{sha256(content)}"}
    for name in (tag, f"sha256:{sha256(content)}"):
        server.faults[f"/v2/net/manifests/{name}"] = lambda request: request.answer(content, **headers)


def test_oci(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    with Registry(tls=tls_context(tmp_path / "ca.pem")) as server:
        server.routes["/v2/"] = {}
        for tag in ("1.0.0", "1.1.0"):
            publish_artifact(server, tag)
        source = f"oci://{server.host}/net?tag="
        assert_locks_installs_and_vendors(repo, need("tofu"), f"{source}1.0.0", f"{source}1.1.0")


def test_mercurial(repo, tool, tmp_path):
    upstream = Folder(tmp_path / "upstream")
    upstream.run(need("hg"), "init")
    revisions = []
    for version in ("1.0.0", "1.1.0"):
        upstream.write({"main.tf": says(version)}).run("hg", "commit", "-A", "-u", "test", "-m", version)
        revisions.append(upstream.run("hg", "log", "-r", ".", "-T", "{node}").out)
    old, new = (f"hg::{upstream.path.as_uri()}?rev={revision}" for revision in revisions)
    assert_locks_installs_and_vendors(repo, tool, old, new)


def test_the_message_says_when_neither_tool_is_there(repo, monkeypatch):
    monkeypatch.setattr(shutil, "which", lambda name: None)
    result = repo.write({"main.tf": module("s3::http://127.0.0.1:1/a/b-1.0.0.zip")}).tfward("lock")
    assert (result.code, "terraform or tofu, which is not on PATH" in result.err) == (2, True)


def test_a_token_from_a_credentials_helper(repo, registry, tool, tmp_path, monkeypatch):
    home = Folder(tmp_path / "home")
    name = ".terraform.d/plugins/terraform-credentials-vault"
    home.write({name: """#!/bin/sh\n[ "$2" = get ] && printf '{"token": "%s"}' "$1"\n"""})
    (home.path / name).chmod(0o755)
    monkeypatch.setenv("HOME", str(home.path))
    helper = f'credentials_helper "vault" {{\n  args = ["{SECRET}"]\n}}\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + helper)
    registry.add_module("acme/net/aws", "1.0.0", {"main.tf": says("net")})
    registry.faults["/modules/"] = requiring(f"Bearer {SECRET}")
    repo.write({"main.tf": module("acme/net/aws", "1.0.0"), **for_tool(tool)}).run(tool, "get")
    assert repo.tfward("lock").code == 0

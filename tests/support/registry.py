"""A provider registry, module registry and network mirror on loopback."""

import base64
import hashlib
import io
import json
import os
import shutil
import subprocess
import tempfile
import threading
import zipfile
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

PLATFORMS = ("linux_amd64", "darwin_arm64", "windows_amd64")
PUBLIC_HOSTS = ("registry.terraform.io", "registry.opentofu.org")


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name, data in files.items():
            member = zipfile.ZipInfo(name)
            member.external_attr = (0o40755 if name.endswith("/") else 0o100755) << 16
            archive.writestr(member, data, zipfile.ZIP_DEFLATED)
    return content.getvalue()


def sha256(content):
    if isinstance(content, Path):
        with content.open("rb") as stream:
            return hashlib.file_digest(stream, "sha256").hexdigest()
    return hashlib.sha256(content).hexdigest()


@contextmanager
def signing_key(*settings, lifetime="never"):
    """Yields a function that runs gpg with a throwaway key."""
    with tempfile.TemporaryDirectory() as home:

        def gpg(*arguments, data=b""):
            command = ["gpg", "--homedir", home, "--batch", "--pinentry-mode", "loopback", "--passphrase", ""]
            return subprocess.run(
                [*command, *settings, *arguments], input=data, capture_output=True, check=True
            ).stdout

        try:
            gpg("--quick-gen-key", "test <test@example.invalid>", "rsa2048", "sign", lifetime)
            yield gpg
        finally:
            subprocess.run(["gpgconf", "--homedir", home, "--kill", "gpg-agent"], check=False)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry = self.server.registry
        registry.requests.append((self.path, self.headers))
        path = (
            "/" + self.path.split("/", 3)[3] if self.path.startswith("http://") else self.path
        )  # as a proxy
        path = path.partition("?")[0]
        fault = next((fault for part, fault in registry.faults.items() if part in path), None)
        with suppress(OSError):
            if not (fault and fault(self) is None):
                self.answer(registry.routes.get(path))

    def answer(self, content, status=200, **headers):
        if content is None:
            content, status = b"", 404
        if isinstance(content, str):
            content, status, headers = b"", 204, {"X-Terraform-Get": content}
        if isinstance(content, dict):
            content, headers = json.dumps(content).encode(), {"Content-Type": "application/json"}
        self.send_response(status)
        size = content.stat().st_size if isinstance(content, Path) else len(content)
        for name, value in {"Content-Length": size, **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
            if self.command != "HEAD":
                shutil.copyfileobj(stream, self.wfile)

    def do_HEAD(self):
        self.do_GET()

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 64


class Registry:
    """`faults` maps part of a path to a function that answers instead, unless it returns True."""

    def __init__(self, gpg=None, tls=None):
        self.gpg = gpg
        self.requests, self.faults, self.h1, self.zh = [], {}, {}, {}
        self.routes = {
            "/.well-known/terraform.json": {"providers.v1": "/providers/", "modules.v1": "/modules/"}
        }
        self.closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.registry = self
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.host = f"127.0.0.1:{self._server.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def cli_config(self, url=None):
        services = (
            f'"providers.v1" = "{url or self.url}/providers/", "modules.v1" = "{url or self.url}/modules/"'
        )
        return "".join(f'host "{host}" {{\n  services = {{ {services} }}\n}}\n' for host in PUBLIC_HOSTS)

    def asked(self, part):
        return [path for path, _ in self.requests if part in path]

    def add_provider(self, address="hashicorp/null", version="1.0.0", platforms=PLATFORMS, **options):
        """Options: `executable` to run, `zips` to serve by platform, and `claims` to list every hash.

        Afterwards `h1` and `zh` hold this provider's hashes.
        """
        name = address.partition("/")[2]
        zips, files, self.h1, self.zh = {}, {}, {}, {}
        for platform in platforms:
            program = f"terraform-provider-{name}_v{version}"
            script = f'#!/bin/sh\n# {address} {platform}\nexec "{options.get("executable")}" "$@"\n'.encode()
            tree = {program: script, "docs/é.txt": version.encode(), **options.get("extra", {})}
            zips[platform] = options.get("zips", {}).get(platform) or zipped({"docs/": b"", **tree})
            files[platform] = f"terraform-provider-{name}_{version}_{platform}.zip"
            listing = "".join(f"{sha256(tree[path])}  {path}\n" for path in sorted(tree))
            self.h1[platform] = "h1:" + base64.b64encode(hashlib.sha256(listing.encode()).digest()).decode()
            self.zh[platform] = f"zh:{sha256(zips[platform])}"
        base = f"/files/{address}/{version}"
        sums = "".join(f"{self.zh[platform][3:]}  {files[platform]}\n" for platform in platforms).encode()
        self.routes |= {
            f"{base}/sums": sums,
            f"{base}/sig": self.gpg and self.gpg("--detach-sign", data=sums),
        }
        keys = [{"ascii_armor": self.gpg("--armor", "--export").decode()}] if self.gpg else []
        claims = {platform: {"hashes": [self.zh[platform], self.h1[platform]]} for platform in platforms}
        builds = [dict(zip(("os", "arch"), platform.split("_"), strict=True)) for platform in platforms]
        for platform, build in zip(platforms, builds, strict=True):
            self.routes[f"{base}/{files[platform]}"] = zips[platform]
            self.routes[f"/providers/{address}/{version}/download/{platform.replace('_', '/')}"] = {
                **build,
                "protocols": ["5.0"],
                "filename": files[platform],
                "download_url": f"{base}/{files[platform]}",
                "shasum": self.zh[platform][3:],
                "shasums_url": f"{base}/sums",
                "shasums_signature_url": f"{base}/sig",
                "signing_keys": {"gpg_public_keys": keys},
                **({"packages": claims} if options.get("claims") else {}),
            }
        releases = self.routes.setdefault(f"/providers/{address}/versions", {"versions": []})["versions"]
        releases.append({"version": version, "protocols": ["5.0"], "platforms": builds})
        archives = {platform: {"url": f"{base}/{files[platform]}"} for platform in platforms}
        self.routes[f"/mirror/{PUBLIC_HOSTS[0]}/{address}/{version}.json"] = {"archives": archives}

    def add_module(self, address, version, content):
        """The content is a source that the version stands for, or the files of an archive."""
        if isinstance(content, dict):
            path = f"/files/{address}/{version}.zip"
            self.routes[path], content = zipped(content), path
        self.routes[f"/modules/{address}/{version}/download"] = content
        index = self.routes.setdefault(f"/modules/{address}/versions", {"modules": [{"versions": []}]})
        if {"version": version} not in index["modules"][0]["versions"]:
            index["modules"][0]["versions"].append({"version": version})


def point_tools_at(registry, directory, environment=os.environ):
    """Sends both public registries' requests here, and gives tfward an empty cache."""
    (directory / "terraformrc").write_text(registry.cli_config())
    environment["TF_CLI_CONFIG_FILE"] = str(directory / "terraformrc")
    environment["TFWARD_CACHE_DIR"] = str(directory / "cache")


def ago(days):
    return (datetime.now(UTC) - timedelta(days=days)).isoformat(timespec="seconds")


def give_dates(registry, kind, address, ages):
    """As Terraform's registry does. `ages` has days by version."""
    dates = [{"attributes": {"version": name, "published-at": ago(days)}} for name, days in ages.items()]
    registry.routes[f"/v2/{kind}s/{address}"] = {"included": dates}

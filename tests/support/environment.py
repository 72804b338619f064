"""Keeps a run apart from the machine that it is on."""

import ipaddress
import os
import socket
import sys
from contextlib import contextmanager
from unittest import mock


def _is_loopback(host):
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host in (None, "localhost") or host.endswith(".localhost")


@contextmanager
def outside_hosts_refused():
    """Gives the hosts that this process tried, since the product may pass over a lookup that fails."""
    refused, resolve = [], socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if not _is_loopback(host):
            refused.append(host)
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known")
        return resolve(host, *arguments, **options)

    with mock.patch.object(socket, "getaddrinfo", guarded):
        yield refused


def isolated_environment(home):
    """No setting, credential or proxy of the person who runs the tests, and no call to an outside host."""
    foreign = ("GIT_", "TF_", "TG_", "TFWARD_", "PRE_COMMIT", "XDG_", "NO_COLOR", "SSL_CERT_", "AWS_")
    kept = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(foreign) and not name.lower().endswith("_proxy")
    }
    identity = {
        f"GIT_{role}_{field}": value
        for role in ("AUTHOR", "COMMITTER")
        for field, value in (("NAME", "Test"), ("EMAIL", "test@example.invalid"))
    }
    return (
        kept
        | identity
        | {
            "PATH": os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]]),
            "HOME": str(home),
            "USERPROFILE": str(home),
            "APPDATA": str(home),
            "CHECKPOINT_DISABLE": "1",
            # Without these, the cloud SDKs in Terraform ask a metadata service for credentials.
            "AWS_EC2_METADATA_DISABLED": "true",
            "GCE_METADATA_HOST": "127.0.0.1:1",
            "GIT_CONFIG_NOSYSTEM": "1",
            "TFWARD_CACHE_DIR": str(home / "cache"),
        }
    )

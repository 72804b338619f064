"""A provider release's SHA256SUMS, and whether its signature verifies by the rules of the root's tool."""

import os
from typing import NamedTuple

from tfward.model import REGISTRY_OF, Provider, Refusal, Tool
from tfward.remote.registry import ProviderPackage, Registries, checksums_in
from tfward.remote.replies import NotFound
from tfward.system import gpg


class Unsigned(Refusal):
    pass


class Checksums(NamedTuple):
    by_name: dict[str, str]  # the `zh:` of each file
    problem: str = ""  # why they cannot be trusted

    def require_vouched(self, package: ProviderPackage) -> None:
        if self.problem:
            raise Unsigned(self.problem)
        listed = self.by_name.get(package.filename) == package.zh
        if not listed:
            raise Unsigned(f"its signed SHA256SUMS does not have the checksum of {package.filename}")


def of(package: ProviderPackage, provider: Provider, registries: Registries, tool: Tool) -> Checksums:
    if not package.checksums_url:
        return Checksums({}, "its registry gives no SHA256SUMS")
    signed = registries.client.get(package.checksums_url).body
    checksums = checksums_in(signed, package.checksums_url)
    if not package.keys:
        is_exempt = tool == "tofu" and provider.host == REGISTRY_OF["tofu"]
        if is_exempt and os.environ.get("OPENTOFU_ENFORCE_GPG_VALIDATION") != "true":
            return Checksums(checksums)
        return Checksums(checksums, "its registry gives no signing key")
    try:
        signature = registries.client.get(package.signature_url).body if package.signature_url else b""
    except NotFound:
        signature = b""
    if not signature:
        return Checksums(checksums, "its SHA256SUMS has no signature")
    return Checksums(checksums, _problem(gpg.statuses(package.keys, signed, signature), tool))


def _problem(statuses: set[str], tool: Tool) -> str:
    if "BADSIG" in statuses:
        return "its SHA256SUMS was changed after it was signed"
    if "VALIDSIG" not in statuses:
        return "its SHA256SUMS is not signed by a key that its registry gives"
    if "REVKEYSIG" in statuses:
        return "its signing key has been revoked"
    # Both tools take an expired key. OpenTofu also takes an expired signature, unless it is told not to.
    refused = {"EXPSIG"}
    if tool == "tofu":
        is_strict = os.environ.get("OPENTOFU_ENFORCE_GPG_EXPIRATION") == "true"
        refused = {"EXPSIG", "EXPKEYSIG"} if is_strict else set()
    return "its signature or its signing key has expired" if refused & statuses else ""

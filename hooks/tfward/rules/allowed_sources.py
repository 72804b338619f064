"""`tfward-allowed-sources`: modules and providers come from trusted owners, over a safe channel."""

from collections.abc import Iterator
from functools import lru_cache, partial

from tfward.addresses.modules import has_checksum
from tfward.addresses.patterns import allowed_namespaces, matches_any, namespace_pattern
from tfward.addresses.refs import is_full_commit
from tfward.model import PUBLIC_REGISTRIES, Address, Finding, ModuleCall, Provider, Span
from tfward.policy.settings import Settings
from tfward.rules import enforced
from tfward.rules.denied import denied_provider
from tfward.rules.wording import finding
from tfward.text.redaction import quote, secrets_in

# Owners of widely used modules and providers. A name here is never itself flagged.
WELL_KNOWN = frozenset(
    """
    aliyun ansible auth0 aws-ia aws-samples azure azure-samples claranet cloudflare cloudposse confluentinc
    cyrilgdn databricks datadog digitalocean elastic fastly fluxcd gavinbunney gitlabhq googlecloudplatform
    grafana gruntwork-io hashicorp hetznercloud ibm-cloud integrations kreuzwerker microsoft mongodb newrelic
    opentofu oracle oracle-terraform-modules pagerduty snowflakedb spacelift-io terraform-aws-modules
    terraform-google-modules terraform-ibm-modules terraform-provider-openstack terraform-providers vmware
    """.split()  # noqa: SIM905
)
# Anyone can register a name on these.
_OPEN_HOSTS = (*PUBLIC_REGISTRIES, "github.com", "gitlab.com", "bitbucket.org")
# Shorter names are one typo away from too many unrelated ones.
_SHORTEST = 4


def allowed_module(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source = call.parsed
    if source and source.kind == "git" and not source.address and settings.allow_modules is not None:
        predicate = "comes from a repository that cannot be worked out, so it may not be an allowed one"
        yield finding("source-not-allowed", call, call.source, predicate, "write its host and owner as text")
    if not source or source.is_local or not source.address:
        return
    address = source.address
    if settings.allow_modules is not None and not matches_any(settings.allow_modules, address):
        pattern = quote(namespace_pattern(address))
        fix = f"use an allowed source, or add {pattern} to allow-modules in .tfward.toml"
        if ".." in address.segments:
            fix = 'write the address without ".."'
        predicate = f"comes from {quote(str(address))}, which is not allowed"
        yield finding("source-not-allowed", call, call.source, predicate, fix)
    if original := imitated_namespace(address, settings.allow_modules):
        yield finding("lookalike-source", call, call.source, *_lookalike(address.segments[0], original))


def _lookalike(namespace: str, original: str) -> tuple[str, str]:
    return (
        f"comes from {quote(namespace)}, which is one typo away from {quote(original)}",
        f"write {quote(original)}, or if you mean this owner, add it to the allowlist in .tfward.toml",
    )


def secure_transport(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source = call.parsed
    if not source or not source.url.startswith(("http://", "git://")):
        return
    if source.kind in ("git", "hg"):
        is_verified = is_full_commit(source.ref)
        fix = "use https:// or SSH, or pin a full commit SHA"
    else:
        is_verified = has_checksum(source)
        fix = "use https://, or an archive with ?checksum=sha256:<hex>"
    if not is_verified:
        scheme, _, _ = source.url.partition(":")
        predicate = f"is fetched over {scheme}://, where anyone on the path can replace it"
        yield finding("insecure-transport", call, call.source, predicate, fix)


def no_credential(call: ModuleCall, settings: Settings) -> Iterator[Finding]:
    source = call.source
    if source and secrets_in(source.text or source.span.text):
        fix = "revoke and remove it. Git can use a credential helper or SSH agent, and S3 the AWS_* variables"
        yield finding("credential-in-source", call, source, "has a password, token or key in its source", fix)


CHECKS = (allowed_module, secure_transport, no_credential)


def judge_provider(
    provider: Provider, constraint: str, span: Span, block: Span, settings: Settings
) -> Iterator[Finding]:
    """`constraint` is a requirement, or the version in a lock."""
    yield from enforced.judged(partial(allowed_provider, provider, span, block), settings)
    yield from denied_provider(provider, constraint, span, block, settings)


def allowed_provider(provider: Provider, span: Span, block: Span, settings: Settings) -> Iterator[Finding]:
    address = provider.address

    def about(rule: str, predicate: str, fix: str) -> Finding:
        subject = str(provider)
        return Finding(
            rule, span, subject, f"provider {provider.short} {predicate}", fix, subject, (block,), address
        )

    if settings.allow_providers is not None and not matches_any(settings.allow_providers, address):
        fix = f"use an allowed provider, or add {quote(provider.short)} to allow-providers in .tfward.toml"
        yield about("provider-not-allowed", "is not allowed", fix)
    if original := imitated_namespace(address, settings.allow_providers):
        yield about("lookalike-source", *_lookalike(provider.namespace, original))


def imitated_namespace(address: Address, allowlist: tuple[str, ...] | None) -> str | None:
    return _imitated(Address(address.host, address.segments[:1]), allowlist)


@lru_cache(maxsize=4096)
def _imitated(address: Address, allowlist: tuple[str, ...] | None) -> str | None:
    namespace = address.segments[0].lower() if address.segments else ""
    trusted = allowed_namespaces(allowlist or (), address)
    if address.host in _OPEN_HOSTS:
        trusted |= WELL_KNOWN
    if namespace in trusted:
        return None
    comparable = (name for name in sorted(trusted) if len(name) >= _SHORTEST and "*" not in name)
    return next((name for name in comparable if _is_one_typo_apart(namespace, name)), None)


def _is_one_typo_apart(first: str, second: str) -> bool:
    """One character added, dropped, changed or swapped with the next, or only look-alike characters."""
    if _skeleton(first) == _skeleton(second):
        return first != second
    while first[:1] == second[:1]:
        first, second = first[1:], second[1:]
    is_changed = first[1:] == second[1:]
    is_added = first[1:] == second
    is_dropped = first == second[1:]
    is_swapped = first[:2] == second[:2][::-1] and first[2:] == second[2:]
    return is_changed or is_added or is_dropped or is_swapped


@lru_cache(maxsize=1024)
def _skeleton(name: str) -> str:
    return name.replace("rn", "m").replace("vv", "w").translate(str.maketrans("01i", "oll", "-_"))

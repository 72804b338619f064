"""Spots a namespace that is one typo away from a trusted one."""

from functools import lru_cache

from tfward.addresses.patterns import allowed_namespaces
from tfward.model import PUBLIC_REGISTRIES, Address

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
    return next((name for name in comparable if is_one_typo_apart(namespace, name)), None)


def is_one_typo_apart(first: str, second: str) -> bool:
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

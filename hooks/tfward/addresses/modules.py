"""Reads a module's `source` the way that Terraform does."""

import posixpath
import re
from functools import lru_cache

from tfward import limits
from tfward.addresses.urls import Url, encode_query, parse_query, parse_url, registry_host
from tfward.model import REGISTRY_OF, Address, ModuleSource, SourceKind
from tfward.text.redaction import quote

_REGISTRY_NAME = r"[0-9A-Za-z](?:[0-9A-Za-z_-]{0,62}[0-9A-Za-z])?"
_REGISTRY = rf"(?:([^/]++)/)?({_REGISTRY_NAME})/({_REGISTRY_NAME})/([0-9a-z]{{1,64}})"
_FORCED = re.compile(r"([A-Za-z0-9]++)::(.+)")
_KINDS: dict[str, SourceKind] = {
    "git": "git",
    "hg": "hg",
    "http": "http",
    "https": "http",
    "s3": "s3",
    "gcs": "gcs",
    "oci": "oci",
    "file": "absolute-path",
}
ARCHIVE_SUFFIXES = (".zip", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.tbz2")
_CHECKSUM_DIGITS = {"md5": 32, "sha1": 40, "sha256": 64, "sha512": 128}
_CHECKSUM = "|".join(f"(?:{name}:)?[0-9a-fA-F]{{{digits}}}" for name, digits in _CHECKSUM_DIGITS.items())
_FORMS = 'write "./path", "namespace/name/system" with a version, or "git::https://host/repo.git?ref=v1.2.3"'


@lru_cache(maxsize=8192)
def parse_source(written: str) -> ModuleSource:
    if len(written) > limits.VALUE_CHARS:
        return invalid(written, f"it is longer than the limit of {limits.VALUE_CHARS} characters")
    if written.startswith(("./", "../", ".\\", "..\\")):
        path = posixpath.normpath(written.replace("\\", "/"))
        if not path.startswith("../"):
            path = f"./{path}"
        return ModuleSource("local", written, path)
    package, subdir = split_subdir(written)
    if subdir.startswith("../"):
        return invalid(written, "its subdirectory leads outside the package", 'remove "../" after the "//"')
    return registry_source(written, package, subdir) or remote_source(written, package, subdir)


def invalid(written: str, problem: str, remedy: str = _FORMS) -> ModuleSource:
    return ModuleSource("invalid", written, problem=problem, remedy=remedy)


def split_subdir(source: str) -> tuple[str, str]:
    """Takes out what follows "//". After the "?" a double slash means nothing."""
    base, mark, query = source.partition("?")
    scheme_end = 0
    if "://" in base:
        scheme_end = base.index("://") + len("://")
    package, _, subdir = base[scheme_end:].partition("//")
    if subdir:
        subdir = posixpath.normpath(subdir)
    return base[:scheme_end] + package + mark + query, subdir


def with_subdir(package: str, subdir: str) -> str:
    if not subdir:
        return package
    base, mark, query = package.partition("?")
    return f"{base}//{subdir}{mark}{query}"


def registry_source(written: str, package: str, subdir: str) -> ModuleSource | None:
    match = re.fullmatch(_REGISTRY, package)
    if not match or "?" in package:
        return None
    written_host, *segments = match.groups()
    host = registry_host(written_host or REGISTRY_OF["terraform"])
    if not host or "." not in host or host in ("github.com", "bitbucket.org"):
        return None
    address = Address(host, tuple(segments))
    normalized = with_subdir(str(address), subdir)
    return ModuleSource(
        "registry", written, normalized, subdir=subdir, address=address, default_host=not written_host
    )


def remote_source(written: str, package: str, subdir: str) -> ModuleSource:
    getter, location = "", package
    if forced := _FORCED.fullmatch(package):
        getter, location = forced.groups()
    if not parse_url(location):
        implied, location, inner = _expand_shorthand(location)
        getter = getter or implied
        subdir = posixpath.join(inner, subdir).rstrip("/")
    url = parse_url(location)
    if url is None:
        return _not_an_address(written)
    kind = _KINDS.get(getter or url.scheme)
    if kind is None:
        remedy = _FORMS
        if url.scheme in ("ssh", "git+https", "git+ssh") or getter.lower() == "git":
            as_git = "git::" + re.sub(r"^(?i:git)(?:\+|::)", "", written)
            remedy = f"source = {quote(as_git)}"
        return invalid(written, f"there is no installer for {quote(getter or url.scheme)}", remedy)
    if getter:
        location = f"{getter}::{location}"
    normalized = with_subdir(location, subdir)
    consumed = {"git": ("ref", "depth", "sshkey"), "hg": ("rev",)}.get(kind, ())
    fetched = url.without("archive", "checksum", *consumed)
    source = ModuleSource(kind, written, normalized, fetched, subdir, url.query, url.address)
    problem, remedy = _installer_objection(source, url)
    return source._replace(problem=problem, remedy=remedy)


def _expand_shorthand(location: str) -> tuple[str, str, str]:
    """The installer, URL and subdirectory that a source without a scheme stands for."""
    base, mark, query = location.partition("?")
    host, _, path = base.partition("/")
    if host == "github.com" and "/" in path:
        owner, repository, *inner = path.split("/")
        url = f"https://github.com/{owner}/{repository.removesuffix('.git')}.git{mark}{query}"
        return "git", url, "/".join(inner)
    if scp := re.fullmatch(r"git@([^:]++):/?(.+)", base):
        url = f"ssh://git@{scp[1].replace('@', '%40')}/{scp[2]}"
        if encoded := encode_query(parse_query(query)):
            url += f"?{encoded}"
        return "git", url, ""
    if host == "bitbucket.org":
        return "git", f"https://{base.removesuffix('.git')}.git{mark}{query}", ""
    if host.endswith("googleapis.com") and path.count("/") >= 3:
        return "gcs", f"https://www.googleapis.com/{path}{mark}{query}", ""
    if bucket := re.fullmatch(r"(?:([^.]++)\.)?([^.]++|s3\.[^.]++)\.amazonaws\.com", host):
        name, region = bucket.groups()
        if name:
            path = f"{name}/{path}"
        return "s3", f"https://{region}.amazonaws.com/{path}{mark}{query}", ""
    if location.startswith("/"):
        return "", f"file://{location}", ""
    return "", location, ""


def _not_an_address(written: str) -> ModuleSource:
    if written != written.strip():
        return invalid(written, "it starts or ends with white space", f"source = {quote(written.strip())}")
    if re.fullmatch(r"[\w-]++(?:/[\w.-]*+)?|\.\.?", written):
        local = f"{written}/" if written.startswith(".") else f"./{written}"
        return invalid(written, 'a local path must start with "./" or "../"', f"source = {quote(local)}")
    if re.match(r"[\w-]++\.[\w.-]++/[^/]++/[^/]", written):
        remedy = f"for a git repository write source = {quote('git::https://' + written)}"
        return invalid(written, "it is no registry address, and this host has no shorthand", remedy)
    return invalid(written, "it is no local path, registry address or valid URL")


def is_archive(source: ModuleSource) -> bool:
    """Whether the URL is itself the package. Any other HTTP URL is a page that names the real source."""
    if forced := source.parameter("archive"):
        return forced.lower() not in ("false", "0", "f")
    return re.split("[?#]", source.url)[0].endswith(ARCHIVE_SUFFIXES)


def has_checksum(source: ModuleSource) -> bool:
    """`checksum=file:...` does not count, since that file can change with the archive."""
    return bool(re.fullmatch(_CHECKSUM, source.parameter("checksum")))


def is_meant_as_git(source: ModuleSource) -> bool:
    is_page = source.kind == "http" and not is_archive(source)
    return is_page and (bool(source.ref) or source.url.partition("?")[0].endswith(".git"))


def _installer_objection(source: ModuleSource, url: Url) -> tuple[str, str]:
    """Why an address that parses can still never be installed, and what to do."""
    if source.parameter("checksum") and not is_archive(source):
        return "only an archive can have a checksum", "remove checksum= from the source"
    if source.kind == "oci" and ":" in url.path:
        return 'an OCI tag cannot follow a ":"', "write it as ?tag=1.2.3"
    if source.kind == "oci" and source.parameter("tag") and source.parameter("digest"):
        return "it has both a tag and a digest", "remove tag= from the source"
    if source.kind != "git":
        return "", ""
    if "//" in source.ref:
        ref, _, subdir = source.ref.partition("//")
        return (
            "a subdirectory after the ref becomes part of the ref",
            f"end the source with //{subdir}?ref={ref}",
        )
    if re.search(r"[\s?*\[\\]|^-", source.ref):
        remedy = 'join parameters with "&", write "+" as %2B, and remove any space'
        return f"no git ref can be named {quote(source.ref)}", remedy
    if is_shallow(source) and source.ref.startswith(("refs/", "tags/")):
        return "a shallow clone takes only a bare tag name", "remove depth= from the source"
    return "", ""


def is_shallow(source: ModuleSource) -> bool:
    depth = source.kind == "git" and source.parameter("depth")
    return bool(depth and re.fullmatch(r"\+?0*+[1-9][0-9]*+", depth))

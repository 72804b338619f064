"""Reads and writes a Terragrunt `source`, whose grammar differs from Terraform's.

A stack's `unit` and `stack` blocks skip the clean-up that a `terraform` block gets, and so read it otherwise.
"""

import os
import re
from collections.abc import Callable

from tfward import limits
from tfward.addresses import refs, versions
from tfward.addresses.modules import (
    ARCHIVE_SUFFIXES,
    invalid,
    parse_source,
    registry_source,
    remote_source,
    split_subdir,
    with_subdir,
)
from tfward.addresses.urls import parse_query, without_file_scheme
from tfward.model import PUBLIC_REGISTRIES, Failure, ModuleSource
from tfward.system import storage
from tfward.text.redaction import quote

_REMOTE = re.compile(
    r"[A-Za-z][A-Za-z0-9+.-]++:|git@|(?:github\.com|gitlab\.com|bitbucket\.org)/"
    r"|[^/]*(?:amazonaws|googleapis)\.com/"
)
# A `terraform` block drops the scheme for these hosts, and so clones from them.
_SCHEME_OF_GIT_HOST = re.compile(r"\A(?i:https?)://(?=(?:github\.com|gitlab\.com|bitbucket\.org)/)")
_SHORTHAND = re.compile(r"(?:git::|(?i:https?)://)?((?:github|gitlab)\.com/.*)")
_GIT_PATH = re.compile(r"git::(?!git@|bitbucket\.org/)([^:?]++)(\?.*)?")
_READ_AS_PATH = "Terragrunt reads a source with no scheme as a local path"
_is_plainly_a_path = re.compile(r"[./\\]|[A-Za-z]:").match


def parse_terragrunt_source(
    written: str, *, in_stack: bool, directory: Callable[[], str] = os.getcwd
) -> ModuleSource:
    """`directory` gives the place that a relative git path counts from."""
    if len(written) > limits.VALUE_CHARS:
        return parse_source(written)
    if written.startswith("file::") or not _REMOTE.match(written):
        source = _without_scheme(written)
    elif written.startswith("tfr://"):
        source = _registry(written, *split_subdir(written))
    else:
        source = _remote(written, in_stack, directory)
    source = source._replace(subdir=source.subdir.lstrip("/"))
    problem, remedy = _stack_objection(source) if in_stack else _unit_objection(source)
    if problem:
        return invalid(written, problem, remedy)
    return source


def require_public_default(source: ModuleSource) -> None:
    """A lock must mean the same on every machine, so no variable may say which registry a source is from."""
    host = os.environ.get("TG_TF_DEFAULT_REGISTRY_HOST")
    if source.is_tfr and source.default_host and host and host.lower() not in PUBLIC_REGISTRIES:
        written = source.written.replace("tfr:///", f"tfr://{host}/", 1)
        cause = "TG_TF_DEFAULT_REGISTRY_HOST gives it another registry than its source names"
        raise Failure(f"{cause}. Write {quote(written)}")


def _stack_objection(source: ModuleSource) -> tuple[str, str]:
    """Why a `unit` or `stack` block cannot take a source, and what to do."""
    if source.written.startswith("tfr://"):
        return "a unit or stack cannot come from a registry", "use a git or local source"
    path = without_file_scheme(source.written).partition("?")[0]
    if source.is_local and path != source.written:
        return "a unit or stack takes only a plain path", f"source = {quote(path)}"
    return "", ""


def _unit_objection(source: ModuleSource) -> tuple[str, str]:
    """Why a `terraform` block cannot take a source, and what to do."""
    if "*" in source.subdir:
        return 'Terragrunt does not expand a "*" in a subdirectory', "write the directory's name"
    return "", ""


def _remote(written: str, in_stack: bool, directory: Callable[[], str]) -> ModuleSource:
    location = written if in_stack else _SCHEME_OF_GIT_HOST.sub("", written)
    package, subdir = split_subdir(location)
    shorthand = _SHORTHAND.fullmatch(package)
    if shorthand and "://" not in package.partition("?")[0]:
        return _host_shorthand(written, shorthand[1], subdir, in_stack)
    if on_disk := _GIT_PATH.fullmatch(package):
        path, query = on_disk.groups("")
        if re.match(r"[\w-]++\.[\w.-]++/", path):
            with_scheme = written.replace("git::", "git::https://", 1)
            return invalid(written, _READ_AS_PATH, f"source = {quote(with_scheme)}")
        if not storage.is_absolute(path):
            if in_stack and not subdir:
                problem = (
                    "with no //subdirectory, git looks for this path from inside the generated directory"
                )
                return invalid(written, problem, 'start the path with "${get_terragrunt_dir()}/"')
            path = storage.normalized(f"{directory().replace('%', '%25').replace('#', '%23')}/{path}")
        package = f"git::file:///{path.removeprefix('/')}{query}"
    elif package.startswith("ssh://"):
        package = f"git::{package}"
    return remote_source(written, package, subdir)


def _host_shorthand(written: str, package: str, subdir: str, in_stack: bool) -> ModuleSource:
    """Terragrunt splits the package at its third "/", even one in the query. The rest is a subdirectory."""
    if package.partition("?")[0].count("/") < 2:
        return invalid(written, "it names no repository", "write the host, the owner and the repository")
    host, owner, name, *rest = package.split("/", 3)
    name, mark, query = name.partition("?")
    repository = f"git::https://{host}/{owner}/{name.removesuffix('.git')}.git"
    inner = "".join(rest)
    whole_subdir = "/".join(filter(None, (inner.strip("/"), subdir)))
    source = remote_source(written, repository + mark + query, whole_subdir)
    if not rest:
        return source
    is_fixed = refs.is_tag(source.ref) or refs.is_full_commit(source.ref)
    if mark and not inner.startswith("/") and not is_fixed:
        problem = 'after this host\'s name, Terragrunt ends the query at its first "/"'
        base, _, whole_query = written.partition("?")
        working = f"{base}?{whole_query.replace('/', '%2F')}"
    elif mark and (in_stack or "&" in inner):
        problem = "its subdirectory must stand before the query"
        after, joint, parameters = inner.strip("/").partition("&")
        working = with_subdir(f"{repository}?{query}{joint}{parameters}", f"{after}/{subdir}".rstrip("/"))
    elif not mark and inner.partition("?")[0].endswith(ARCHIVE_SUFFIXES):
        problem = "Terragrunt takes any address on this host for a git repository"
        working = with_subdir(f"https::https://{package}", subdir)
    elif not mark and ("?" in inner or in_stack):
        problem = f"Terragrunt takes {quote(f'{owner}/{name}')} for the repository, and cannot use the rest"
        working = _in_full(package, subdir)
    else:
        return source
    return source._replace(problem=problem, remedy=f"source = {quote(working)}")


def _in_full(package: str, subdir: str) -> str:
    """A shorthand with a long path, as a URL. On GitLab the path is a subgroup, and on GitHub a directory."""
    if package.startswith("github.com/"):
        return remote_source(package, package, subdir).normalized
    return with_subdir(f"git::https://{package}", subdir)


def split_shorthand(source: ModuleSource) -> tuple[str, str] | None:
    """A host shorthand, spelled so that it can take a query, and any subdirectory that follows its query."""
    shorthand = _SHORTHAND.fullmatch(source.written)
    if not shorthand or source.kind != "git":
        return None
    base, mark, query = source.written.partition("?")
    if mark:
        query, slash, after = query.partition("/")
        return f"{base}?{query}", slash + after
    host, owner, name, *rest = shorthand[1].split("/", 3)
    if rest and not rest[0].startswith("/"):
        base = with_subdir(f"{base[: shorthand.start(1)]}{host}/{owner}/{name}", source.subdir)
    return base, ""


def _without_scheme(written: str) -> ModuleSource:
    location, _, query = written.partition("?")
    if not query or _is_plainly_a_path(written.removeprefix("file::")):
        return ModuleSource("local", written, written)
    version = dict(parse_query(query)).get("version")
    remedy = version and _as_tfr(location, version)
    if not remedy:
        remedy = f"for a git repository write source = {quote('git::https://' + written)}"
    return invalid(written, _READ_AS_PATH, remedy)


def mistaken_registry_address(source: ModuleSource, version: str) -> ModuleSource | None:
    """A registry address beside `version`, written as it would be for Terraform."""
    if source.kind != "local" or _is_plainly_a_path(source.written):
        return None
    clauses = versions.module_clauses(version)
    exact = clauses and versions.only_candidate(clauses)
    remedy = _as_tfr(source.written, str(exact or "1.2.3"))
    if not remedy:
        return None
    return invalid(source.written, _READ_AS_PATH, f"remove version, and write {remedy}")


def _as_tfr(location: str, version: str) -> str:
    """The argument that names a registry module in Terragrunt; empty if the location names none."""
    source = registry_source(location, *split_subdir(location))
    if source is None:
        return ""
    prefix = "tfr:///" if source.default_host else "tfr://"
    return f"source = {quote(f'{prefix}{location}?version={version}')}"


def _registry(written: str, package: str, subdir: str) -> ModuleSource:
    location, _, query = package.removeprefix("tfr://").partition("?")
    source = registry_source(written, location.removeprefix("/"), subdir)
    pairs = parse_query(query)
    if source is None or [key for key, _ in pairs].count("version") > 1:
        form = 'source = "tfr:///namespace/name/system?version=1.2.3"'
        return invalid(written, "it is not one registry address with one version", form)
    return source._replace(query=pairs)

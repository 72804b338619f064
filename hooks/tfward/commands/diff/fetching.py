"""Fetches the release that a call names."""

from tfward.addresses import refs
from tfward.addresses.version_comments import version_comment
from tfward.model import Failure, ModuleCall, ModuleSource, Tool
from tfward.redaction import quote
from tfward.remote.modules import ModuleLookup
from tfward.review.release import Release
from tfward.terraform.project import Project


class Fetcher:
    def __init__(self, project: Project) -> None:
        self._lookup = ModuleLookup(project)

    def release(self, call: ModuleCall, tool: Tool) -> Release:
        source = call.parsed
        if not source or not source.address or (call.pinned_by and call.pinned_by.state != "known"):
            raise Failure(f"{quote(' '.join(call.pin))} names no fixed remote source")
        fetched = self._lookup.fetch(source, call.constraint, tool)
        return Release(fetched.version or self._name(call, source), fetched.tree, fetched.subdir, tool)

    def _name(self, call: ModuleCall, source: ModuleSource) -> str:
        assert source.address
        if source.kind != "git":
            return source.address.segments[-1]
        if not refs.is_full_commit(source.ref):
            return refs.tag_name(source.ref) or "HEAD"
        # The repository's tags count, and the comment only picks among those on that commit.
        commits = self._lookup.remote(source).tags
        tags = sorted(tag for tag, commit in commits.items() if commit == source.ref.lower())
        comment = version_comment(call, ())
        if comment and comment.text in tags:
            return comment.text
        return next(filter(refs.parse_release, tags), source.ref)

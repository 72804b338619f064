"""How jobs join a project's own GitLab pipeline, without starting a second one or naming a missing stage."""

import json
import re
from typing import NamedTuple

from tfward.commands.init.templates import fill
from tfward.model import Document
from tfward.text import yaml_nodes
from tfward.text.yaml_nodes import YamlNode

# In a rule or under `only:`, and not in a comment.
_MERGE_REQUESTS = r"""==\s*["']merge_request_event|\bif:\s*["']?\$CI_MERGE_REQUEST_\w+"""
_ONLY_MERGE_REQUESTS = r"\bonly:\s*(?:refs:\s*)?(?:\[[^\]]*|(?:-\s*\S+\s+)*-\s*[\"']?)merge_requests\b"


class Placement(NamedTuple):
    stage: str  # as YAML
    rules: str = ""
    workflow: str = ""
    is_uncertain: bool = False  # an included file could say otherwise


def placement_in(main: Document, own_file: str) -> Placement:
    # The configuration is the last document, after any `spec:` header.
    *_, top = yaml_nodes.absent(main), *yaml_nodes.documents(main)
    has_includes = any(own_file not in item.span.text for item in _includes(top))
    placement = Placement(_stage(top.get("stages"), has_includes=has_includes))
    # Jobs with no rules are in every pipeline that `workflow` allows, or else in branch and tag pipelines.
    if not top.get("workflow").get("rules").is_absent:
        return placement
    if _has_merge_request_jobs(main.text):
        return placement._replace(rules=fill("gitlab-rules.yml"))
    return placement._replace(is_uncertain=has_includes)


def _includes(top: YamlNode) -> list[YamlNode]:
    include = top.get("include")
    if include.is_absent or include.is_list:
        return include.items
    return [include]


def _stage(stages: YamlNode, *, has_includes: bool) -> str:
    """`.pre` is in every pipeline, and `test` in one that lists no stages."""
    if stages.is_absent and not has_includes:
        return "test"
    names = [item.text for item in stages.items if item.text not in ("", ".pre", ".post")]
    if "test" in names:
        return "test"
    if not names or stages.span.text.startswith("!reference"):
        return ".pre"
    return json.dumps(names[0])


def _has_merge_request_jobs(text: str) -> bool:
    code = re.sub(r"(?m)(?:^|\s)#.*", "", text)
    # A rule that keeps a job out of merge request pipelines does not start one.
    code = re.sub(r"(?m)^.*\bif:.*\n\s*when:\s*never\b", "", code)
    return bool(re.search(_MERGE_REQUESTS, code) or re.search(_ONLY_MERGE_REQUESTS, code))

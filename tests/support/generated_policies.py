"""Random repositories that also extend a shared policy, and rename files that the baseline covers."""

import json

from support.generated_copies import GeneratorWithCopies
from support.generated_repository import POLICIES, POLICY, RECORD, ROOTS
from support.policies import ban, extends
from support.repositories import GIT, module
from tfward.repository import policy_copy

SHARED = "org/policy.toml"
ENFORCED = ["moving-ref", "sha-required", "lock-platform-missing", "source-not-allowed", "lock-outdated"]
BANS = [
    ban("git.example.com/ops/dns", versions='"< 2"'),
    ban("hashicorp/null", versions='"2.0.0-rc1"'),
    ban("github.com/acme/dns", after="2999-01-01"),
    ban("acme/other"),
]
COMMENTS = [f"# tfward: ignore[moving-ref] until={year}-01-01 no tags\n" for year in (2020, 2999)]


class GeneratorWithPolicies(GeneratorWithCopies):
    def __init__(self, random, *, has_units):
        super().__init__(random, has_units=has_units)
        self.releases = 0
        self.is_from_git = random.random() < 0.5

    def shared_policy(self):
        enforced = self.random.sample(ENFORCED, self.random.randint(0, 2))
        return f"enforce = {json.dumps(enforced)}\n{self.either('', *POLICIES, *BANS)}"

    def policies(self):
        """The repository's own, with the copy that fits it if the shared one comes from git."""
        own = self.either("", *POLICIES)
        if not self.is_from_git:
            return {POLICY: extends(SHARED, own)}
        self.releases += 1
        source = f"git::https://git.example.com/policy.git?ref=v1.0.{self.releases}"
        copy = policy_copy.PolicyCopy(source, "0" * 40, {policy_copy.POLICY: self.shared_policy().encode()})
        files = {
            path.lstrip("/"): content for path, content in policy_copy.contents("", copy).items() if content
        }
        return files | {POLICY: extends(source, own)}

    def repository(self):
        files = super().repository() | self.policies() | {SHARED: self.shared_policy()}
        return files | {f"{root}/old.tf": module(f"{GIT}?ref=main", name="old") for root in ROOTS[8:11]}

    def change(self, files):
        change, action = super().change(files), self.random.random()
        if POLICY in change:
            return change | self.policies()
        if action < 0.15:
            return self.random.choice(
                [{SHARED: self.shared_policy()}, {f"org/{RECORD}": self.content(RECORD)}]
            )
        if action < 0.2:
            return {f"{ROOTS[0]}/noted.tf": self.random.choice(COMMENTS) + module(GIT, name="noted")}
        if action < 0.5:
            return self.moved_or_copied(files) or change
        return change

    def moved_or_copied(self, files):
        present = sorted(name for name in files if name.endswith("/old.tf"))
        target = f"{self.random.choice(ROOTS[6:13])}/old.tf"
        if not present or target in present:
            return {}
        source = self.random.choice(present)
        if self.random.random() < 0.3:
            return {target: files[source]}
        return {source: None, target: files[source]}

"""Runs the shell steps of the generated pipelines."""

import os

import yaml

FROM = "--repo", "https://git.example.com/platform/tfward", "--rev", "v0.1.0"
FILES = {"github": ".github/workflows/tfward.yml", "gitlab": ".gitlab-ci.yml"}
# GitHub runs a step with bash. The image of GitLab's audit job has only a POSIX shell.
SHELLS = {"github": ("bash", "-e", "-c"), "gitlab": ("sh", "-e", "-c")}


def steps(repo, system, job):
    pipeline = yaml.safe_load(repo.read(FILES[system]))
    if system == "gitlab":
        return pipeline[f"tfward-{job}"]["script"]
    return [step["run"] for step in pipeline["jobs"][job]["steps"] if "run" in step]


def run_audit(repo, system):
    """The steps before the last one only install programs."""
    return repo.run(*SHELLS[system], steps(repo, system, "audit")[-1], check=False)


def stand_in(name, script, directory, monkeypatch):
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(f"#!/bin/sh\n{script}\n")
    (directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)

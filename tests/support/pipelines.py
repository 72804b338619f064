"""Runs the shell steps of the generated pipelines."""

import os
import shutil

import yaml

FROM = "--repo", "https://git.example.com/platform/tfward", "--rev", "v0.1.0"
FILES = {"github": ".github/workflows/tfward.yml", "gitlab": ".gitlab-ci.yml"}
# GitHub runs a step with bash. A GitLab runner may have only a POSIX shell.
SHELLS = {"github": ("bash", "-e", "-c"), "gitlab": ("sh", "-e", "-c")}


def steps(repo, system, job):
    pipeline = yaml.safe_load(repo.read(FILES[system]))
    if system == "gitlab":
        return pipeline[f"tfward-{job}"]["script"]
    return [step["run"] for step in pipeline["jobs"][job]["steps"] if "run" in step]


def run_locks_job(repo, system, **variables):
    """With no Terraform on PATH. The steps before the last one only install programs."""
    tools = os.path.dirname(shutil.which("terraform") or "")
    path = os.pathsep.join(name for name in os.environ["PATH"].split(os.pathsep) if name != tools)
    environment = {**os.environ, "PATH": path, **variables}
    return repo.run(*SHELLS[system], steps(repo, system, "locks")[-1], check=False, env=environment)


def stand_in(name, script, directory, monkeypatch):
    directory.mkdir(exist_ok=True)
    (directory / name).write_text(f"#!/bin/sh\n{script}\n")
    (directory / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(directory), prepend=os.pathsep)

"""Directories and git repositories to run tfward in."""

import contextlib
import io
import json
import shutil
import stat
import subprocess
from pathlib import Path
from typing import NamedTuple

from tfward import cli

PROJECT = Path(__file__).parents[2]
SHA = "0123456789abcdef0123456789abcdef01234567"
GIT = "git::https://git.example.com/ops/dns.git"
LOCK = ".terraform.lock.hcl"


class Link(NamedTuple):
    target: str


class Result(NamedTuple):
    code: int
    out: str
    err: str

    @property
    def text(self):
        return self.out + self.err

    @property
    def findings(self):
        return json.loads(self.out)["findings"]

    @property
    def rules(self):
        return [finding["rule"] for finding in self.findings]


def module(source, version=None, name="m", extra=""):
    if version is None:
        return f'module "{name}" {{\n  source = "{source}"\n{extra}}}\n'
    return f'module "{name}" {{\n  source  = "{source}"\n  version = "{version}"\n{extra}}}\n'


def requires(source="hashicorp/null", version=None, backend=False):
    constraint = f', version = "{version}"' if version is not None else ""
    entry = f'{source.rpartition("/")[2]} = {{ source = "{source}"{constraint} }}'
    state = '  backend "local" {}\n' if backend else ""
    return f"terraform {{\n{state}  required_providers {{\n    {entry}\n  }}\n}}\n"


def locked(*hashes, provider="hashicorp/null", version="1.0.0", host="registry.terraform.io"):
    listed = "".join(f'    "{value}",\n' for value in sorted(hashes))
    body = f"  hashes = [\n{listed}  ]\n" if hashes else ""
    return f'provider "{host}/{provider}" {{\n  version = "{version}"\n{body}}}\n'


def call(entry_point, *arguments, cwd):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.chdir(cwd), contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = entry_point(list(map(str, arguments)))
    return Result(code, out.getvalue(), err.getvalue())


def remove_tree(directory):
    """Git makes its objects read-only, and Windows does not delete such a file."""
    for path in directory.glob("**/objects/*/*"):
        path.chmod(stat.S_IRWXU)
    shutil.rmtree(directory)


class Folder:
    def __init__(self, path):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)

    def write(self, files):
        """Text is saved as it stands, with no change of line endings. None deletes a file."""
        for name, content in files.items():
            path = self.path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
            elif isinstance(content, Link):
                if path.is_dir() and not path.is_symlink():
                    shutil.rmtree(path)
                path.unlink(missing_ok=True)
                path.symlink_to(content.target)
            else:
                path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return self

    def read(self, name):
        return (self.path / name).read_bytes().decode()

    def snapshot(self):
        paths = (path for path in self.path.rglob("*") if path.is_file() and ".git" not in path.parts)
        return {path.relative_to(self.path).as_posix(): path.read_bytes() for path in paths}

    def tfward(self, *arguments, cwd="."):
        return call(cli.main, *arguments, cwd=self.path / cwd)

    def lock_and_accept(self, *arguments):
        """Locks the modules, and accepts all that they run. It gives the second step's result."""
        self.tfward("lock", "--modules", *arguments)
        return self.tfward("lock", "--modules", "--accept", *arguments)

    def audit_accepted(self, *arguments):
        """The audit after `lock_and_accept`."""
        self.lock_and_accept(*arguments)
        return self.tfward("audit", "--format", "json", *(word for word in arguments if word[0] != "-"))

    def check(self, *arguments, cwd="."):
        return self.tfward("check", "--format", "json", *arguments, cwd=cwd)

    def run(self, *command, cwd=".", check=True, **options):
        done = subprocess.run(
            list(map(str, command)), cwd=self.path / cwd, capture_output=True, timeout=300, **options
        )
        result = Result(
            done.returncode, *(data.decode(errors="replace") for data in (done.stdout, done.stderr))
        )
        assert not check or result.code == 0, result.text
        return result


class Repository(Folder):
    def __init__(self, path):
        super().__init__(path)
        if not (self.path / ".git").exists():
            self.git("init", "-q", "-b", "main")

    def git(self, *arguments, **options):
        return self.run("git", *arguments, **options).out.strip()

    def stage(self, files=None):
        self.write(files or {}).git("add", "-A")
        return self

    def commit(self, files=None, tag=None):
        """Commits everything past any hook, and returns the commit's id."""
        self.stage(files).git("commit", "-q", "--no-verify", "--allow-empty", "-m", "change")
        if tag:
            self.git("tag", "-f", "-a", "-m", tag, tag)
        return self.git("rev-parse", "HEAD")

    def source(self, ref=None, subdir=""):
        source = f"git::{self.path.as_uri()}"
        if subdir:
            source += f"//{subdir}"
        if ref:
            source += f"?ref={ref}"
        return source

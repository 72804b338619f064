"""Terragrunt's own functions. Nothing is run."""

from __future__ import annotations

import posixpath
from typing import TYPE_CHECKING

from tfward import hcl
from tfward.hcl.deferred import from_environment, note_assumption
from tfward.hcl.functions import PURE_FUNCTIONS
from tfward.hcl.functions.encoding import jsonencode
from tfward.hcl.values import Dynamic, Function, Invalid, String, as_string, as_text, concatenate, gap
from tfward.system import storage
from tfward.terraform.data_files import FILE_FUNCTIONS, absolute
from tfward.terraform.terragrunt.configs import Config, Site, current_site
from tfward.text.redaction import quote

if TYPE_CHECKING:
    from tfward.terraform.terragrunt.files import Files

_FROM_OUTSIDE = (
    "run_cmd",
    "sops_decrypt_file",
    "get_aws_account_alias",
    "get_aws_account_id",
    "get_aws_caller_identity_arn",
    "get_aws_caller_identity_user_id",
    "get_platform",
    "get_terraform_cli_args",
    "get_terraform_command",
    "get_terragrunt_source_cli_flag",
)
_NO_DEFAULT = object()


def function_for(config: Config, name: str) -> Function | None:
    if name in PURE_FUNCTIONS:
        return PURE_FUNCTIONS[name]
    if name in _FROM_OUTSIDE:
        raise Dynamic(f"it depends on {name}()")
    if name in FILE_FUNCTIONS:
        return config.configs.files.data.functions(config.directory, lambda: config.scope)[name]
    if name.startswith("_"):
        return None
    function: Function | None = getattr(_Functions(config), name, None)
    return function


def _unknown_path(problem: Dynamic) -> String:
    """A path that is not known, but is surely local."""
    return concatenate(["/", gap(problem)])


class _Functions:
    """Each public method is the function of that name."""

    def __init__(self, config: Config) -> None:
        self._config = config
        self._files: Files = config.configs.files

    @property
    def _directory(self) -> str:
        return self._config.site.directory

    def get_env(self, name: object, default: object = _NO_DEFAULT) -> object:
        reason = f"it depends on get_env({quote(as_text(name))})"
        environment = self._files.environment
        if environment is not None and as_text(name) in environment:
            return from_environment(environment[as_text(name)])
        if default is _NO_DEFAULT:
            raise Dynamic(reason)
        if environment is None:
            note_assumption(reason)
        return default if isinstance(default, String) else as_string(default)

    def get_terragrunt_dir(self) -> str:
        return self._directory

    def get_original_terragrunt_dir(self) -> str:
        site = self._config.site
        return current_site().directory if site.is_read else site.directory

    def get_working_dir(self) -> object:
        return _unknown_path(Dynamic("it depends on get_working_dir()"))

    def get_parent_terragrunt_dir(self, label: object = "") -> object:
        try:
            return self._parent_directory(as_text(label))
        except Dynamic as problem:
            return _unknown_path(problem)

    def _parent_directory(self, label: str) -> str:
        includes = self._config.includes
        if self._config.is_included or not includes:
            return self._config.directory
        for include in includes:
            if label in ("", include.label) or len(includes) == 1:
                config = include.config()
                assert isinstance(config, Config)
                return config.directory
        raise Invalid(f"it names the include {quote(label)}, which does not exist")

    def path_relative_to_include(self, label: object = "") -> str:
        return posixpath.relpath(self._directory, self._parent_directory(as_text(label)))

    def path_relative_from_include(self, label: object = "") -> object:
        try:
            return posixpath.relpath(self._parent_directory(as_text(label)), self._directory)
        except Dynamic as problem:
            return concatenate(["./", gap(problem)])

    def get_repo_root(self) -> object:
        if root := self._files.reader.tree.root:
            return root
        if marker := self._nearest((".git",), self._directory):
            return posixpath.dirname(marker)
        return _unknown_path(Dynamic("it depends on get_repo_root(), outside a git repository"))

    def get_path_from_repo_root(self) -> str:
        return posixpath.relpath(self._directory, as_text(self.get_repo_root()))

    def get_path_to_repo_root(self) -> object:
        root = self.get_repo_root()
        if isinstance(root, String):
            return concatenate([".", root])
        return posixpath.relpath(as_text(root), self._directory)

    def abspath(self, path: object) -> object:
        if isinstance(path, String) and path.problem:
            return _unknown_path(path.problem)
        return absolute(as_text(path), self._directory)

    def pathexpand(self, path: object) -> object:
        if isinstance(path, String) and path.text.startswith("~"):
            return _unknown_path(Dynamic("it depends on the home directory"))
        return path

    def find_in_parent_folders(self, name: object = "", fallback: object = _NO_DEFAULT) -> object:
        if isinstance(name, String) and name.problem:
            return _unknown_path(name.problem)
        names = (as_text(name),) if as_text(name) else ("terragrunt.hcl.json", "terragrunt.hcl")
        if found := self._nearest(names, storage.parent(self._directory)):
            return found
        if fallback is not _NO_DEFAULT:
            return fallback
        return _unknown_path(Invalid(f"no folder above it has {quote(names[-1])}"))

    def _nearest(self, names: tuple[str, ...], directory: str) -> str | None:
        data = self._files.data
        while data.is_inside(directory):
            for name in names:
                path = storage.normalized(posixpath.join(directory, name.lstrip("/")))
                if "\0" not in path and data.exists(path):
                    return path
            if directory == storage.parent(directory):
                break
            directory = storage.parent(directory)
        return None

    def _path(self, path: object) -> str:
        text = as_text(path)
        if storage.is_absolute(text):  # then the result can be shared with other units
            return absolute(text, "")
        return absolute(text, self._directory)

    def mark_as_read(self, path: object) -> str:
        return self._path(path)

    def read_terragrunt_config(self, path: object, default: object = _NO_DEFAULT) -> object:
        target = self._path(path)
        if not target.endswith((".hcl", ".json")):
            target = self._files.unit_file_in(target) or target
        self._files.data.real_path(target)  # refuses a path outside the repository
        if default is not _NO_DEFAULT and not self._files.data.exists(target):
            return default
        site = Site(posixpath.dirname(target), is_read=True)
        return self._config.configs.at(target, site).exports

    def read_tfvars_file(self, path: object) -> object:
        file = self._files.load(self._path(path))
        return jsonencode(hcl.lazy_members(file.body.attributes().items(), None))

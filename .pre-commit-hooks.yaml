# Files are selected by name, because `identify` has no tag for .tofu. A symlink has only the tag "symlink".
# `always_run` is set because pre-commit passes no deleted file, so a hook takes its own look at the change.
# `verbose` is set because a hook can warn, and pre-commit hides the output of a hook that passes.
- id: tfward
  name: tfward
  description: Every offline rule, and deleted locks, in one process.
  entry: tfward check --hook
  language: python
  files: &read '\.(tf|tofu|tfvars|hcl|json|ya?ml)$|(^|/)\.tfward\.toml$'
  types: []
  types_or: [file, symlink]
  require_serial: true
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-no-git-version
  name: tfward (no version on git sources)
  description: Rejects `version` on any source that is not a registry.
  entry: tfward-no-git-version
  language: python
  files: *read
  types: []
  types_or: [file, symlink]
  require_serial: true
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-pinned-modules
  name: tfward (pinned modules)
  description: Rejects floating versions, branch refs and unpinned archives.
  entry: tfward-pinned-modules
  language: python
  files: *read
  types: []
  types_or: [file, symlink]
  require_serial: true
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-lock-platforms
  name: tfward (lock platforms)
  description: Checks that each lock is current and covers the required platforms.
  entry: tfward-lock-platforms
  language: python
  files: *read
  types: []
  types_or: [file, symlink]
  require_serial: true
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-allowed-sources
  name: tfward (allowed sources)
  description: Rejects sources that are not allowed, look-alikes, cleartext and credentials.
  entry: tfward-allowed-sources
  language: python
  files: *read
  types: []
  types_or: [file, symlink]
  require_serial: true
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-modules-locked
  name: tfward (modules locked)
  description: Rejects a module that is not in the module lock, or not reviewed.
  entry: tfward-modules-locked
  language: python
  files: *read
  types: []
  types_or: [file, symlink]
  require_serial: true
  always_run: true
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-lock-kept
  name: tfward (locks kept)
  description: Refuses to delete a lock that is still needed.
  entry: tfward-lock-kept
  language: python
  always_run: true
  pass_filenames: false
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-release
  name: tfward (release)
  description: Checks a module's next version against its changes since the last release tag.
  entry: tfward-release
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-lock
  name: tfward lock
  description: Locks the modules, and proves the platforms of the provider locks. Uses the network.
  entry: tfward-lock
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-pin
  name: tfward pin
  description: Rewrites floating pins. Uses the network.
  entry: tfward-pin
  language: python
  files: *read
  types: []
  types_or: [file, symlink]
  require_serial: true
  verbose: true
  stages: [manual]
  minimum_pre_commit_version: 3.2.0

- id: tfward-run
  name: tfward
  description: Runs the tfward command that `args:` gives, for someone who has only the hooks.
  entry: tfward
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [manual]
  minimum_pre_commit_version: 3.2.0

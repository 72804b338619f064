name: tfward

on:
  pull_request:
  push:
    branches: [main, master]
  merge_group:
  schedule:
    - cron: "43 4 * * 1" # This run verifies everything, and so finds a tag that has moved.

permissions:
  contents: read

jobs:
  hooks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.13"
      - run: pip install pre-commit==4.7.0
      - run: pre-commit run --all-files tfward
      - if: github.event_name == 'pull_request' # Only a range shows a deleted lock.
        run: pre-commit run --from-ref "origin/$GITHUB_BASE_REF" --to-ref HEAD tfward

  # It needs no Terraform, state or cloud credentials, and runs no module's code.
  locks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      <<setup>>
      - name: Check the code, and both kinds of lock against their sources
        env:
          BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        run: |
          base="$(git rev-parse --quiet --verify "${BEFORE:-}^{commit}")" || base=
          if [ -n "${GITHUB_BASE_REF:-}" ]; then
            base="origin/$GITHUB_BASE_REF"
          fi
          <<script>>
          if [ -n "${GITHUB_BASE_REF:-}" ]; then
            # Exit 1 is a finding for the reviewer.
            tfward diff --base "$base" --format markdown >>"$GITHUB_STEP_SUMMARY" || test "$?" -eq 1 || failed=1
          fi
          exit "$failed"

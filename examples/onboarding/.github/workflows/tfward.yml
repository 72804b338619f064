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
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.13"
      - name: Install tfward
        run: |
          # Keep this revision the same as the one in .pre-commit-config.yaml.
          pip install 'git+https://git.example.com/platform/tfward@v1.2.3' \
            filelock==4.7.0 lark==1.3.1 pathspec==1.1.1 platformdirs==4.16.0 python-hcl2==8.3.0 PyYAML==6.0.5 \
            regex==2026.12.31 tomli==2.5.0 tqdm==4.70.2 truststore==0.10.5 urllib3==2.8.1
      # PRIVATE SOURCES: sign in here, with a step that gives read access to your modules and registries. Such as:
      #   git config --global url."https://x-access-token:$TOKEN@github.com/ORG/".insteadOf "https://github.com/ORG/"
      #   echo "TF_TOKEN_app_terraform_io=$TOKEN" >>"$GITHUB_ENV"
      - name: Check the code, and both kinds of lock against their sources
        env:
          BEFORE: ${{ github.event.merge_group.base_sha || github.event.before }}
        run: |
          base="$(git rev-parse --quiet --verify "${BEFORE:-}^{commit}")" || base=
          if [ -n "${GITHUB_BASE_REF:-}" ]; then
            base="origin/$GITHUB_BASE_REF"
          fi
          failed=0
          tfward check --format github || failed=1
          # With an empty base, all that is locked is verified.
          tfward lock --check --modules --base "$base" --format github || failed=1
          tfward lock --check --providers --base "$base" --format github || failed=1
          if [ -n "${GITHUB_BASE_REF:-}" ]; then
            # Exit 1 is a finding for the reviewer.
            tfward diff --base "$base" --format markdown >>"$GITHUB_STEP_SUMMARY" || test "$?" -eq 1 || failed=1
          fi
          exit "$failed"

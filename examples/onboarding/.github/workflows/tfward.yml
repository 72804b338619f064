name: tfward

on:
  pull_request:
  push:
    branches: [main, master]

permissions:
  contents: read

jobs:
  hooks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.13"
      - run: pip install pre-commit
      - run: pre-commit run --all-files tfward
      - if: github.event_name == 'pull_request'
        run: pre-commit run --from-ref "origin/$GITHUB_BASE_REF" --to-ref HEAD tfward-lock-kept

  audit:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          persist-credentials: false
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.13"
      - uses: hashicorp/setup-terraform@dfe3c3f87815947d99a8997f908cb6525fc44e9e # v4.0.1
        with:
          terraform_wrapper: false
      # Keep this revision the same as the one in .pre-commit-config.yaml.
      - run: pip install 'git+https://git.example.com/platform/tfward@v0.3.0'
      - name: Install and audit every root
        run: |
          # A Terraform Stack cannot be audited, and fails the job unless this is true.
          skip_stacks=false

          audit() {
            kind=$1 tool=$2 directory="./$3"
            set -- init -backend=false -input=false
            if [ -e "$directory/.terraform.lock.hcl" ]; then set -- "$@" -lockfile=readonly; fi
            if [ "$kind" = terragrunt-stack ]; then set -- stack run -- "$@"; fi
            if [ "$kind" = plain ]; then
              "$tool" -chdir="$directory" "$@" || return
            else
              (cd "$directory" && TG_TF_PATH="$tool" TG_NON_INTERACTIVE=true terragrunt "$@") || return
            fi
            tfward audit --format github "$directory"
          }

          roots="$(mktemp)" failures="$(mktemp)" count=0
          tfward list --roots >"$roots" || echo "Failed: tfward list --roots" >>"$failures"
          while IFS="$(printf '\t')" read -r kind tool root; do
            if [ "$kind" != stack ]; then
              count=$((count + 1))
              printf 'Auditing %s\n' "$root"
              audit "$kind" "$tool" "$root" </dev/null || printf 'Failed: %s\n' "$root" >>"$failures"
            elif [ "$skip_stacks" = true ]; then
              printf 'Skipped the Stack in %s\n' "$root"
            else
              printf 'Failed: %s is a Terraform Stack. To pass over it, set skip_stacks=true\n' "$root" >>"$failures"
            fi
          done <"$roots"
          if [ "$count" -eq 0 ]; then echo "Failed: there is no root to audit" >>"$failures"; fi
          echo "Roots audited: $count"
          cat "$failures"
          test ! -s "$failures"

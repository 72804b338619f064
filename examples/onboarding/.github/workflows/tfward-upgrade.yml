name: tfward upgrade

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions: {}

concurrency: tfward-upgrade

jobs:
  upgrade:
    runs-on: ubuntu-latest
    permissions:
      contents: write # to push the branch
      pull-requests: write
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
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
      - name: Upgrade and review
        run: |
          : >"$RUNNER_TEMP/notes.md"
          # Exit 1 is a finding for the reviewer. Any other failure also fails the run, in the last step.
          attempt() {
            code=0
            tfward "$@" || code=$?
            if [ "$code" -eq 1 ]; then
              echo "- **tfward $1 has findings.**" >>"$RUNNER_TEMP/notes.md"
            elif [ "$code" -ne 0 ]; then
              echo "- **tfward $1 could not finish,** so this is incomplete." >>"$RUNNER_TEMP/notes.md"
              touch "$RUNNER_TEMP/incomplete"
            fi
          }
          attempt pin --upgrade minor
          attempt lock --add --base HEAD
          attempt diff --format markdown >"$RUNNER_TEMP/review.md"
          {
            echo "If a package needs a review, run \`tfward review\` on this branch, and push the result."
            echo "The log: $GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
            echo
            cat "$RUNNER_TEMP/notes.md"
            echo
            cat "$RUNNER_TEMP/review.md"
          } >"$RUNNER_TEMP/body.md"
      - name: Open a pull request
        env:
          # With the workflow's own token, the checks wait for a person's approval.
          GH_TOKEN: ${{ secrets.TFWARD_TOKEN || github.token }}
        run: |
          git add --all
          if git diff --cached --quiet; then
            echo "Nothing changed."
            exit 0
          fi
          branch=tfward/upgrade
          open="$(gh pr list --head "$branch" --json isCrossRepository --jq 'map(select(.isCrossRepository | not)) | length')"
          if [ "$open" != 0 ]; then
            echo "The last pull request is still open, and may have a reviewer's commits. Merge or close it."
            exit 0
          fi
          git -c user.name='github-actions[bot]' -c user.email='41898282+github-actions[bot]@users.noreply.github.com' \
            commit --message "Upgrade modules"
          gh auth setup-git
          git push --force origin "HEAD:refs/heads/$branch"
          gh pr create --head "$branch" --base "$GITHUB_REF_NAME" --title "Upgrade modules" --body-file "$RUNNER_TEMP/body.md"
      - name: Fail if a command could not finish
        run: test ! -e "$RUNNER_TEMP/incomplete"

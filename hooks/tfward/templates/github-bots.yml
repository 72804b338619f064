name: tfward bots

on: pull_request

permissions: {}

jobs:
  refresh:
    if: >-
      github.event.pull_request.head.repo.full_name == github.repository
      && contains(fromJSON('["renovate[bot]", "dependabot[bot]"]'), github.event.pull_request.user.login)
    runs-on: ubuntu-latest
    permissions:
      contents: read
    outputs:
      patch: ${{ steps.lock.outputs.patch }}
    steps:
      <<setup>>
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          fetch-depth: 0
          submodules: recursive
          persist-credentials: false
      - name: Refresh the locks
        id: lock
        run: |
          # Exit 1 is a package that a person must review. The pull request's checks stay red until then.
          base="$(git merge-base "origin/$GITHUB_BASE_REF" HEAD)"
          tfward lock --add --base "$base" || test "$?" -eq 1
          git add --all
          echo "patch=$(git diff --cached | gzip | base64 | tr -d '\n')" >>"$GITHUB_OUTPUT"

  # Only this job can write. It runs nothing but git.
  push:
    needs: refresh
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ github.event.pull_request.head.sha }}
          # After a push with the workflow's own token, the checks wait for a person's approval.
          token: ${{ secrets.TFWARD_TOKEN || github.token }}
      - name: Push the locks
        env:
          PATCH: ${{ needs.refresh.outputs.patch }}
          BRANCH: ${{ github.event.pull_request.head.ref }}
        run: |
          printf '%s' "$PATCH" | base64 -d | gunzip | git apply --cached --allow-empty \
            --include='*.terraform.lock.hcl' --include='*.tfward/modules.*' --include='*.tfward/platforms.json'
          if git diff --cached --quiet; then
            echo "The locks are up to date."
            exit 0
          fi
          git -c user.name='github-actions[bot]' -c user.email='<<email>>' \
            commit --message "Refresh the locks [dependabot skip]"
          git push origin "HEAD:refs/heads/$BRANCH"

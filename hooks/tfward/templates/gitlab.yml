<<workflow>>
.tfward:
  stage: <<stage>>
  <<rules>>
  # The project's defaults are for its own images.
  before_script: []
  after_script: []

tfward-hooks:
  extends: .tfward
  image: python:3.13
  variables:
    GIT_DEPTH: "0"
  script:
    - pip install pre-commit
    - pre-commit run --all-files tfward
    - |
      base="${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}"
      # A branch pipeline knows of no merge request, so it compares with the default branch.
      if [ -z "$base" ] && [ "${CI_COMMIT_BRANCH:-$CI_DEFAULT_BRANCH}" != "$CI_DEFAULT_BRANCH" ]; then
        git fetch origin "refs/heads/$CI_DEFAULT_BRANCH" || exit
        base="$(git rev-parse FETCH_HEAD)"
      fi
      if [ -n "$base" ]; then
        pre-commit run --from-ref "$base" --to-ref HEAD tfward-lock-kept
      fi
<<audit>>

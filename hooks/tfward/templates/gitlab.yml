<<workflow>>
.tfward:
  stage: <<stage>>
  <<rules>>
  image: python:3.13
  variables:
    GIT_DEPTH: "0"
    GIT_SUBMODULE_STRATEGY: recursive
  # PRIVATE SOURCES: sign in here. The project's own default is for its own images, and does not run. Such as:
  #   - git config --global url."https://gitlab-ci-token:$CI_JOB_TOKEN@$CI_SERVER_HOST/".insteadOf "https://$CI_SERVER_HOST/"
  before_script: []
  after_script: []

tfward-hooks:
  extends: .tfward
  script:
    - pip install pre-commit==4.7.0
    - pre-commit run --all-files tfward
    - |
      base="${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}"
      # A branch pipeline knows of no merge request, so it compares with the default branch.
      if [ -z "$base" ] && [ "${CI_COMMIT_BRANCH:-$CI_DEFAULT_BRANCH}" != "$CI_DEFAULT_BRANCH" ]; then
        git fetch origin "refs/heads/$CI_DEFAULT_BRANCH" || exit
        base="$(git rev-parse FETCH_HEAD)"
      fi
      if [ -n "$base" ]; then
        pre-commit run --from-ref "$base" --to-ref HEAD tfward
      fi

# It needs no Terraform, state or cloud credentials, and runs no module's code.
tfward-locks:
  extends: .tfward
  script:
    - |
      <<install>>
    - |
      before=
      if [ "${CI_PIPELINE_SOURCE:-}" = push ] && [ "${CI_COMMIT_BRANCH:-}" = "$CI_DEFAULT_BRANCH" ]; then
        before="$(git rev-parse --quiet --verify "$CI_COMMIT_BEFORE_SHA^{commit}")" || before=
      elif [ "${CI_PIPELINE_SOURCE:-}" = push ]; then
        git fetch origin "refs/heads/$CI_DEFAULT_BRANCH" || exit
        before="$(git merge-base FETCH_HEAD HEAD)" || before=
      fi
      <<script>>
      if [ -n "${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}" ]; then
        # Exit 1 is a finding for the reviewer.
        tfward diff --base "$CI_MERGE_REQUEST_DIFF_BASE_SHA" || test "$?" -eq 1 || failed=1
      fi
      exit "$failed"

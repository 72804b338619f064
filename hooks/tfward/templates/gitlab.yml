tfward-hooks:
  stage: test
  image: python:3.13
  variables:
    GIT_DEPTH: "0"
  rules: &tfward-rules
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - pip install pre-commit
    - pre-commit run --all-files tfward
    - |
      if [ -n "${CI_MERGE_REQUEST_DIFF_BASE_SHA:-}" ]; then
        pre-commit run --from-ref "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --to-ref HEAD tfward-lock-kept
      fi

tfward-audit:
  stage: test
  image:
    name: <<image>>
    entrypoint: [""]
  rules: *tfward-rules
  script:
    - apk add --no-cache git python3
    - python3 -m venv /tmp/tfward && . /tmp/tfward/bin/activate
    # Keep this revision the same as the one in .pre-commit-config.yaml.
    - pip install '<<requirement>>'
    - |
      <<roots>>

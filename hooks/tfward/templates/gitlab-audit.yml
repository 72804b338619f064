
tfward-audit:
  extends: .tfward
  image:
    name: <<image>>
    entrypoint: [""]
  script:
    - apk add --no-cache curl git python3
    - python3 -m venv /tmp/tfward && . /tmp/tfward/bin/activate
    <<terragrunt>>
    # Keep this revision the same as the one in .pre-commit-config.yaml.
    - pip install '<<requirement>>'
    - |
      <<script>>

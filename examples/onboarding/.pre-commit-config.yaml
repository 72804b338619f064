repos:
  - repo: https://git.example.com/platform/tfward
    rev: v0.4.0
    hooks:
      - id: tfward
      - id: tfward-lock-kept
      # These use the network, so they run only on request: pre-commit run --hook-stage manual <id> -a
      - id: tfward-lock
      - id: tfward-pin

repos:
  - repo: https://git.example.com/platform/tfward
    rev: v0.4.0
    hooks:
      - id: tfward

repos:
  - repo: https://git.example.com/platform/tfward
    rev: v1.2.3
    hooks:
      - id: tfward

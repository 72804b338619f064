# For working on tfward itself, in the environment that the README's test command makes.
repos:
  - repo: local
    hooks:
      - id: ruff
        name: ruff
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy
        language: system
        files: ^hooks/
        pass_filenames: false
      - id: imports
        name: import layers
        entry: .venv/bin/lint-imports --no-cache
        language: system
        files: ^hooks/
        pass_filenames: false
      - id: passing-example
        name: tfward on the passing example
        entry: .venv/bin/tfward check examples/passing
        language: system
        files: ^(hooks|examples)/
        pass_filenames: false

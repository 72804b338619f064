- repo: <<repo>>
  rev: <<rev>>
  hooks:
    - id: tfward

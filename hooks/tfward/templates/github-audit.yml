
audit:
  runs-on: ubuntu-latest
  steps:
    - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
      with:
        persist-credentials: false
    - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
      with:
        python-version: "3.13"
    <<tools>>
    # Keep this revision the same as the one in .pre-commit-config.yaml.
    - run: pip install '<<requirement>>'
    - name: Install and audit every root
      run: |
        <<script>>

- uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
  with:
    python-version: "3.13"
- name: Install tfward
  run: |
    <<install>>

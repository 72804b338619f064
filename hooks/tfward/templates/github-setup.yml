- uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
  with:
    python-version: "3.13"
- name: Install tfward
  run: |
    <<install>>
# PRIVATE SOURCES: sign in here, with a step that gives read access to your modules and registries. Such as:
#   git config --global url."https://x-access-token:$TOKEN@github.com/ORG/".insteadOf "https://github.com/ORG/"
#   echo "TF_TOKEN_app_terraform_io=$TOKEN" >>"$GITHUB_ENV"

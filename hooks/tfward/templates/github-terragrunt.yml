- name: Install Terragrunt
  run: |
    <<install>>
    echo "$bin" >>"$GITHUB_PATH"

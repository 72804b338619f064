release=https://github.com/gruntwork-io/terragrunt/releases/download/v1.0.6
bin="$(mktemp -d)"
curl -fsSL -o "$bin/terragrunt_linux_amd64" "$release/terragrunt_linux_amd64"
curl -fsSL -o "$bin/SHA256SUMS" "$release/SHA256SUMS"
(cd "$bin" && grep ' terragrunt_linux_amd64$' SHA256SUMS | sha256sum -c -) || exit
install "$bin/terragrunt_linux_amd64" "$bin/terragrunt"

# Every environment runs this module, at the release that its env.hcl names.
locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}

terraform {
  source = "git::https://git.example.com/ops/dns.git?ref=${local.env.dns_version}"
}

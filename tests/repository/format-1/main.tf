terraform {
  required_providers {
    null = { source = "hashicorp/null" }
  }
}
module "dns" {
  source = "git::https://git.example.com/ops/dns.git?ref=v1.0.0"
}

module "vpc" {
  source  = "terraform-aws-modules/vpc/aws"
  version = "5.1.2"
}

module "logging" {
  source = "git::https://git.example.com/ops/logging.git?ref=v1.4.0"
}

module "dns" {
  source = "git::https://git.example.com/ops/dns.git?ref=v3.1.0"
}

module "vpc" {
  source  = "terraform-aws-modules/vpc/aws"
  version = "~> 5.1"
}

module "logging" {
  source = "git::https://git.example.com/ops/logging.git?ref=main"
}

module "dns" {
  source  = "git::https://git.example.com/ops/dns.git?ref=v3.1.0"
  version = "3.1.0"
}

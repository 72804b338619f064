module "branch" {
  source = "git::https://git.example.com/ops/dns.git?ref=main"
}
module "range" {
  source  = "acme/vpc/aws"
  version = "~> 1.0"
}
variable "ref" {}
module "dynamic" {
  source = "git::https://git.example.com/ops/dns.git?ref=${var.ref}"
}
module "secret" {
  source = "git::https://ci:not-a-real-password@git.example.com/a.git?ref=v1.0.0"
}

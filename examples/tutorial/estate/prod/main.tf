terraform {
  backend "local" {}
}

module "network" {
  source       = "git::https://git.example.com/platform/network?ref=v1.0.0"
  network_name = "prod"
}

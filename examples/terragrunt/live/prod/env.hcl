locals {
  name        = "prod"
  dns_version = "v3.1.0"
}

locals {
  name        = "stage"
  dns_version = "v3.2.0"
}

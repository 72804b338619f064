terraform {
  backend "local" {}
  required_providers {
    null = { source = "hashicorp/null" }
  }
}

terraform {
  backend "local" {}

  required_providers {
    widget = {
      source  = "registry.example.com/acme/widget"
      version = "~> 1.0"
    }
  }
}

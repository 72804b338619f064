provider "registry.terraform.io/acme/one" {
  version = "1.0.0"
  hashes = [
    "h1:a",
  ]
}

terraform {
  required_providers {
    github = { source = "integrations/github" }
  }
}

module "db" {
  source = "git::https://git.example.com/ops/db.git?ref=v2.4.1"
}

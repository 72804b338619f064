module "app" {
  source = "git::https://git.example.com/app?ref=v1.0.0"
}

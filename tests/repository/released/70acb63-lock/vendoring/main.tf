module "m" {
  source = "../vendored/copied-v1.0.0"
}

locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}

inputs = {
  environment = local.env.name
}

# Every unit runs its locked source and its locked modules, or does not run.
terraform {
  before_hook "tfward" {
    commands = ["init", "plan", "apply", "destroy", "import", "refresh", "validate", "console", "test"]
    execute  = ["tfward", "install", get_original_terragrunt_dir()]
  }

  extra_arguments "tfward" {
    commands  = ["init"]
    arguments = ["-get=false"]
  }
}

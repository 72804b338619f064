locals {
  env = read_terragrunt_config(find_in_parent_folders("env.hcl")).locals
}

inputs = {
  environment = local.env.name
}

# Before each of these commands, a unit that includes this gets its locked source and modules, or stops.
terraform {
  before_hook "tfward" {
    commands = ["init-from-module", "init", "plan", "apply", "destroy", "import", "refresh", "validate", "console", "test"]
    execute  = ["tfward", "install", get_original_terragrunt_dir(), "--terragrunt-source=${get_terragrunt_source_cli_flag()}"]
  }

  after_hook "tfward" {
    commands     = ["init-from-module"]
    execute      = ["tfward", "install", get_original_terragrunt_dir(), "--downloaded"]
    run_on_error = true
  }

  extra_arguments "tfward" {
    commands  = ["init"]
    arguments = ["-get=false"]
  }
}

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

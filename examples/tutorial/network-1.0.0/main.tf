variable "network_name" {
  type = string
}

resource "terraform_data" "network" {
  input = var.network_name
}

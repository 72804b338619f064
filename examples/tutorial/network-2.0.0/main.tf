variable "name" {
  type = string
}

resource "terraform_data" "network" {
  input = var.name

  provisioner "local-exec" {
    command = "echo created ${var.name}"
  }
}

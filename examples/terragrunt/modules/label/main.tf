variable "environment" {
  type = string
}

output "label" {
  value = "app-${var.environment}"
}

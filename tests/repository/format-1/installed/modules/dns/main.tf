data "external" "probe" {
  program = ["sh", "${path.module}/probe.sh"]
}

terraform {
  source = "git::https://git.example.com/service//net?ref=v1.0.0"
}

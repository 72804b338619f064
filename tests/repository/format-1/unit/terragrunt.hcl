terraform {
  source = "git::https://git.example.com/ops/dns.git//zone?ref=main"
}

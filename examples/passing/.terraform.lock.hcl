# The provider and its hashes are made up for this example.

provider "registry.example.com/acme/widget" {
  version     = "1.0.0"
  constraints = "~> 1.0"
  hashes = [
    "h1:+xQh2U8KFrNJM0rdj1WiFiUEyBCb49ABmoSftfNWxc4=",
    "h1:n6Do3Gy0NGnlDx3C/YFCVrzCVjwmtb8E/j/7tweuJQA=",
    "zh:a170056dcb16099b988d21ae1a33d7ab1156ab6f214be12f015c85591befff1b",
    "zh:b4a6330bf2200921339ccbc73ac37657e949ae1500b922aeb1501f2ae48f8b5c",
  ]
}

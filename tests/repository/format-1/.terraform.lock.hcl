provider "registry.terraform.io/hashicorp/null" {
  version = "1.0.0"
  hashes = [
    "h1:/cuNw8WcXCxqKM6zVlGIkkQtpFciF2W1VjCTB4HXsRI=",
    "h1:6+ELAyf6XQLQd3JigY+87pP9jdnxZ1yZrcbQhhoNPso=",
    "zh:be4ce205b9d75c87298fbb813bb1b052f687fda5f462ab619cdc1c32114bc4df",
    "zh:f4aa3ffd08ea8907f09c3be219e59621d4ff952f78c612fb17ac4c4ca61940d9",
  ]
}

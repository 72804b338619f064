"""The CLI configuration, in the forms that HCL 1 allows."""

from support.locks import SECRET


def test_cli_configuration_in_the_older_syntax(root, registry, tmp_path):
    credentials = f'credentials "registry.terraform.io" {{\n  "token" = "{SECRET}",\n}}\n'
    methods = 'provider_installation { direct { exclude = ["a/b", "c/d"] include = ["*/*"] } }\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + credentials + methods)
    assert root.tfward("lock").code == 0
    assert registry.requests[0][1]["Authorization"] == f"Bearer {SECRET}"

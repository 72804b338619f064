"""The CLI configuration, in the forms that HCL 1 allows."""

import pytest

from support.locks import SECRET
from support.private_servers import requiring
from support.repositories import module
from support.tools import need


def test_cli_configuration_in_the_older_syntax(root, registry, tmp_path):
    credentials = f'credentials "registry.terraform.io" {{\n  "token" = "{SECRET}",\n}}\n'
    methods = 'provider_installation { direct { exclude = ["a/b", "c/d"] include = ["*/*"] } }\n'
    (tmp_path / "terraformrc").write_text(registry.cli_config() + credentials + methods)
    assert root.tfward("lock").code == 0
    assert registry.requests[0][1]["Authorization"] == f"Bearer {SECRET}"


LAYOUTS = {
    "brace-on-next-line": 'host "H"\n{\n  services =\n  {\n    "modules.v1" = "URL"\n  }\n}\n'
    'credentials "H"\n{\nTOKEN\n}\n',
    "comment-before-brace": 'host "H" # ours\r\n{ services = { "modules.v1" = "URL" } }\r\n'
    'credentials "H" { TOKEN }',
    "services-as-a-block": 'host "H" {\n  services {\n    "modules.v1" = "URL"\n  }\n}\n'
    'credentials "H" { TOKEN }\n',
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_layout_that_terraform_reads(folder, registry, tmp_path, layout):
    token = "a {#b//c"
    text = LAYOUTS[layout].replace("URL", f"{registry.url}/modules/").replace("TOKEN", f'token = "{token}"')
    (tmp_path / "terraformrc").write_bytes(text.replace('"H"', f'"{registry.host}"').encode())
    registry.add_module("acme/vpc/aws", "1.0.0", {"main.tf": ""})
    registry.faults["/modules/"] = requiring(f"Bearer {token}")
    folder.write({"main.tf": module(f"{registry.host}/acme/vpc/aws", "1.0.0")}).run(need("terraform"), "get")
    assert folder.tfward("pin", "--verify").code == 0

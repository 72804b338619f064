"""What a company puts in front of its registry: passwords, a private CA, and HCP Terraform's API."""

import base64
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def basic(user, password):
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def requiring(authorization):
    """A fault for `Registry.faults` that refuses every other `Authorization` header."""

    def guard(request):
        if request.headers["Authorization"] == authorization:
            return True
        return request.answer(b"", 401, **{"WWW-Authenticate": "Basic"})

    return guard


def company_tls(directory):
    """A server's context. Its CA, saved as ca.pem, has no key usage extension, as many company CAs do not."""
    ca_key, server_key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca = _certificate("ca", ca_key, ca_key, x509.BasicConstraints(ca=True, path_length=None))
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))])
    server = _certificate("server", server_key, ca_key, loopback)
    pem = serialization.Encoding.PEM
    key = server_key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (directory / "ca.pem").write_bytes(ca.public_bytes(pem))
    (directory / "server.pem").write_bytes(server.public_bytes(pem) + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "server.pem")
    return context


def _certificate(name, key, ca_key, extension):
    now = datetime.now(UTC)
    builder = x509.CertificateBuilder(
        issuer_name=x509.Name.from_rfc4514_string("CN=ca"),
        subject_name=x509.Name.from_rfc4514_string(f"CN={name}"),
        public_key=key.public_key(),
        serial_number=x509.random_serial_number(),
        not_valid_before=now - timedelta(days=1),
        not_valid_after=now + timedelta(days=1),
    )
    return builder.add_extension(extension, critical=False).sign(ca_key, hashes.SHA256())


def add_workspace(server, organization, name):
    """As much of HCP Terraform's API as `init` needs for a `remote` backend."""
    server.routes["/.well-known/terraform.json"] |= {"tfe.v2": "/api/v2/", "tfe.v2.1": "/api/v2/"}
    base = f"/api/v2/organizations/{organization}"
    workspace = {
        "type": "workspaces",
        "id": "ws-1",
        "attributes": {"name": name, "terraform-version": "latest"},
    }
    server.routes |= {
        "/api/v2/ping": b"",
        f"{base}/entitlement-set": {"data": {"type": "entitlement-sets", "id": "e", "attributes": {}}},
        f"{base}/workspaces/{name}": {"data": workspace},
        f"{base}/workspaces": {
            "data": [workspace],
            "meta": {"pagination": {"current-page": 1, "total-pages": 1}},
        },
    }

"""TLS for a server on loopback."""

import ssl

import trustme


def tls_context(authority_path):
    """The certificate that a client must trust is written to the path."""
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(authority_path)
    return context

"""A certificate authority of the test's own."""

import ssl

import trustme

from harness.names import unique


class Authority:
    def __init__(self, folder):
        self.folder, self.ca, self.file = folder, trustme.CA(), folder / f"{unique('ca-')}.pem"
        self.ca.cert_pem.write_to_path(self.file)

    def issue(self, name="127.0.0.1", **validity):
        """The files of a server's certificate and of its key."""
        issued, stem = self.ca.issue_cert(name, **validity), self.folder / unique("server-")
        certificate, key = stem.with_suffix(".pem"), stem.with_suffix(".key")
        issued.cert_chain_pems[0].write_to_path(certificate)
        issued.private_key_pem.write_to_path(key)
        return certificate, key

    def server_context(self, name="127.0.0.1"):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(*self.issue(name))
        return context

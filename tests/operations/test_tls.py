"""The server's own TLS."""

import signal
import socket
import ssl
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from harness.certificates import Authority
from harness.offers import approved, by_http, order_of
from harness.waiting import eventually

FILES = 'tls_certificate = "server.pem"\ntls_key = "server.key"'


def install(gate, certificate, key):
    (gate.folder / "server.pem").write_bytes(certificate.read_bytes())
    (gate.folder / "server.key").write_bytes(key.read_bytes())


def trusting(authority):
    return httpx.Client(verify=ssl.create_default_context(cafile=authority.file), trust_env=False, timeout=60)


def test_it_serves_https_and_takes_a_renewed_certificate_on_reload(new_gate, receiver, tmp_path):
    old, new = Authority(tmp_path), Authority(tmp_path)
    gate = new_gate(by_http(receiver.url), server=FILES, start=False)
    gate.url = gate.url.replace("http", "https")
    install(gate, *old.issue(not_after=datetime.now(UTC) + timedelta(days=3)))
    gate.start()
    with socket.create_connection(("127.0.0.1", gate.port)), trusting(old) as earlier, trusting(new) as later:
        # A client that never shakes hands holds up nobody.
        receiver.wait_for(order_of(approved(gate)))
        assert gate.link(gate.reviewer).startswith(gate.url)
        with pytest.raises(httpx.TransportError):
            earlier.get(gate.url.replace("https", "http"))

        install(gate, *old.issue())
        report = gate.cli("doctor", env={"SSL_CERT_FILE": str(old.file)}).stdout
        assert "certificate: It is valid until" in report
        assert "still serves a certificate that expires" in report
        assert "set SSL_CERT_FILE" in gate.cli("doctor", env={"SSL_CERT_FILE": str(new.file)}, fails=True).stdout

        certificate, key = new.issue()
        install(gate, certificate, old.issue()[1])
        gate.process.send_signal(signal.SIGHUP)
        eventually(lambda: "must be the certificate's own key" in gate.log)
        assert earlier.get(f"{gate.url}/readyz").status_code == 200

        install(gate, certificate, key)
        gate.process.send_signal(signal.SIGHUP)
        eventually(lambda: "the configuration was reloaded" in gate.log)
        assert later.get(f"{gate.url}/readyz").status_code == 200
        assert "leads to this installation" in gate.cli("doctor", env={"SSL_CERT_FILE": str(new.file)}).stdout
        with trusting(old) as fresh, pytest.raises(httpx.ConnectError, match="CERTIFICATE_VERIFY_FAILED"):
            fresh.get(f"{gate.url}/readyz")

        gate.server = ""
        gate.configure().process.send_signal(signal.SIGHUP)
        eventually(lambda: "only with a restart" in gate.log)
        gate.stop()


def test_files_are_read_as_they_are_saved_and_mistakes_are_named(new_gate, tmp_path):
    gate, (certificate, key) = new_gate("", server=FILES, start=False), Authority(tmp_path).issue()
    assert "`server.tls_certificate` must name a PEM file" in gate.cli("check", fails=True).stderr
    install(gate, key, certificate)
    assert "it holds none" in gate.cli("check", fails=True).stderr
    install(gate, certificate, certificate)
    assert "`server.tls_key` must name a PEM file" in gate.cli("check", fails=True).stderr
    for file in (certificate, key):
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    install(gate, certificate, key)
    gate.cli("check")
    gate.server = f'{FILES}\npublic_url = "HTTP://visto.example.com"'
    assert "`server.public_url` must start with https://" in gate.configure().cli("check", fails=True).stderr
    gate.server = 'tls_key = "server.key"'
    assert "needs `tls_certificate`" in gate.configure().cli("check", fails=True).stderr

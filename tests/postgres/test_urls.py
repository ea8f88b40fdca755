"""The URLs that operators and hosts really write."""

from datetime import datetime
from urllib.parse import quote

import psycopg
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.asymmetric.padding import PKCS1v15
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from harness.certificates import Authority
from harness.gate import visto
from harness.postgres import Postgres

PASSWORD = "a?b/c@d#e&f=g%"


def opening(folder, url, value="-", **options):
    (folder / "visto.toml").write_text(f'[server]\ndatabase = "{url}"')
    return visto("people", "list", cwd=folder, env={"V": value}, **options).stderr


def restart(server, rules, *settings):
    server.crash()
    server.write("data/pg_hba.conf", f"{rules}\nhost all postgres 127.0.0.1/32 trust\n")
    server.command += settings
    server.start()


def certificate_of_version_1(folder):
    """Today's libraries make none, so this takes the version out of a later one, and signs it again."""

    def der(tag, content):
        return bytes([tag, 0x82]) + len(content).to_bytes(2) + content

    key, name = rsa.generate_private_key(65537, 2048), x509.Name.from_rfc4514_string("CN=old")
    later = x509.CertificateBuilder(name, name, key.public_key(), 1, datetime(2020, 1, 1), datetime(2049, 1, 1))
    content = der(0x30, later.sign(key, SHA256()).tbs_certificate_bytes[4:].removeprefix(bytes.fromhex("a003020102")))
    with_rsa = bytes.fromhex("300d06092a864886f70d01010b0500")
    signature = der(0x03, b"\0" + key.sign(content, PKCS1v15(), SHA256()))
    certificate = x509.load_der_x509_certificate(der(0x30, content + with_rsa + signature))
    assert certificate.version == x509.Version.v1
    (folder / "old.pem").write_bytes(certificate.public_bytes(Encoding.PEM))
    (folder / "old.key").write_bytes(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return folder / "old.pem", folder / "old.key"


def test_passwords_parameters_and_certificates(stack, tmp_path):
    server = stack.enter_context(Postgres(certificate_of_version_1(tmp_path)))
    with psycopg.connect(server.url, autocommit=True) as connection:
        connection.execute(f"CREATE ROLE gate LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
    place = f"127.0.0.1:{server.port}/postgres"
    documented = f"postgres://gate:${{V}}@{place}?sslmode=require"

    restart(server, "hostssl all gate 127.0.0.1/32 scram-sha-256")
    for password in [PASSWORD, quote(PASSWORD, safe="")]:
        opening(tmp_path, documented, password)
    opening(tmp_path, f"{documented}&supa=base-pooler.x&schema=public&connection_limit=1", PASSWORD)
    for mistyped in ["sslmod=require", "sslmode=requir", "SSLMODE=require", "application_name=a?sslmode=require"]:
        assert "URL cannot be used" in opening(tmp_path, f"postgres://postgres@{place}?{mistyped}", fails=True)

    authority = Authority(tmp_path)
    roots = server.write("clients.pem", authority.file.read_text())
    rule = "hostssl all gate 127.0.0.1/32 trust clientcert=verify-ca"
    restart(server, rule, f"--ssl_ca_file={roots}", "--ssl_max_protocol_version=TLSv1.2")
    certificate, key = authority.issue("gate")
    opening(tmp_path, f"postgres://gate@{place}?sslcert={certificate.name}&sslkey={key.name}")
    assert "certificate" in opening(tmp_path, f"postgres://gate@{place}", fails=True)

    restart(server, "host all gate 127.0.0.1/32 trust", "--ssl=off")
    in_the_clear = [
        (documented, "marker?word"),
        (documented, "marker@127.0.0.1/postgres?sslmode=disable&application_name="),
        ("${V}", f"postgres://gate:marker?word@{place}?sslmode=require"),
        ("${V}?sslmode=require", f"postgres://gate@{place}?application_name=marker"),
        (f"postgres://gate@{place}?sslmode=require&application_name=${{V}}", "marker&sslmode=disable"),
    ]
    for url, value in in_the_clear:
        error = opening(tmp_path, url, value, fails=True)
        assert ("TLS" in error, "marker" in error) == (True, False), error

"""Mail through a real SMTP server that insists on TLS and a login."""

import email
import email.policy
import ipaddress
import socket
import ssl
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from syncward.jobs.checks import check_mail
from tests.support.world import APPROVER

pytestmark = [
    pytest.mark.parametrize("mode", ["STARTTLS", "TLS"]),
    # aiosmtpd warns of its own workings, and does not see that a connection is under TLS from its start.
    pytest.mark.filterwarnings("ignore:Session.login_data", "ignore:Requiring AUTH while not requiring TLS"),
]


def write_certificate(path, address):
    """Self-signed, with its key in the same file."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string(f"CN={path.stem}")
    day = timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), now - day, now + day)
    names = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address(address))])
    certificate = builder.add_extension(names, critical=False).sign(key, hashes.SHA256())
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


class Inbox:
    def __init__(self):
        self.logins, self.mails = [], []

    def log_in(self, server, session, envelope, mechanism, given):
        self.logins.append(given.login)
        return AuthResult(success=(given.login, given.password) == (b"me", b"hunter2"), handled=False)

    async def handle_DATA(self, server, session, envelope):
        assert server.transport.get_extra_info("ssl_object")
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 ok"


@pytest.fixture
def serve(world, mode, tmp_path, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    monkeypatch.setattr(socket, "getfqdn", lambda *name: "client.example")  # Both ends would ask DNS.
    monkeypatch.setattr("syncward.platform.smtp.LOOPBACK_HOSTS", ())  # As if the server were on another machine.
    if mode == "TLS":
        monkeypatch.setattr("syncward.platform.smtp.IMPLICIT_TLS_PORT", port)
    monkeypatch.setenv("SMTP_PASSWORD", "hunter2")
    login = {"smtp_user": "me", "smtp_password": "env:SMTP_PASSWORD"}
    world.config["mail"] = {"sender": "syncward@shop.example", "smtp_host": "127.0.0.1", "smtp_port": port, **login}

    def serve(*, certified_for="127.0.0.1", trusted=True):
        certificate = write_certificate(tmp_path / "server.pem", certified_for)
        authority = certificate if trusted else write_certificate(tmp_path / "other.pem", certified_for)
        monkeypatch.setenv("SSL_CERT_FILE", str(authority))
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(certificate)
        security = {"tls_context": tls, "require_starttls": True}
        if mode == "TLS":
            security = {"ssl_context": tls, "auth_require_tls": False}
        inbox = Inbox()
        server = Controller(
            inbox, "127.0.0.1", port, ready_timeout=60, authenticator=inbox.log_in, auth_required=True, **security
        )
        server.start()
        running.callback(server.stop)
        return inbox

    with ExitStack() as running:
        yield serve


def test_an_approval_mail_arrives_and_its_link_opens_the_proposal(world, serve):
    inbox = serve()
    proposal_id = world.propose()
    world.work()
    [(recipients, mail)] = inbox.mails
    [link] = [word for word in mail.get_body(("plain",)).get_content().split() if proposal_id in word]
    assert (recipients, inbox.logins) == ([APPROVER], [b"me"])
    assert "mira@example.com" in world.browser.get(link).text


def test_check_sends_its_test_mail(world, serve):
    inbox = serve()
    assert {check.outcome for check in check_mail(world.services(), True, on_aws=False)} == {"ok"}
    assert [mail["Subject"] for _, mail in inbox.mails] == ["Syncward can reach you"]


@pytest.mark.parametrize("fault", [{"trusted": False}, {"certified_for": "127.0.0.2"}])
def test_a_server_whose_certificate_does_not_verify_gets_neither_password_nor_mail(world, serve, fault):
    inbox = serve(**fault)
    [check] = check_mail(world.services(), True, on_aws=False)
    assert (check.outcome, inbox.logins, inbox.mails) == ("failed", [], [])
    assert "SSLCertVerificationError" in check.message

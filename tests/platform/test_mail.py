"""Mail through the outbox, SES and SMTP."""

import base64
import email
import email.policy
import socket
import socketserver
import threading
from email.message import EmailMessage

import pytest
from moto.core import DEFAULT_ACCOUNT_ID
from moto.ses import ses_backends

from syncward.core.mail_settings import MailSettings
from syncward.platform.aws.clients import client
from syncward.platform.aws.messaging import SesMailer
from syncward.platform.local.folder import Outbox
from syncward.platform.ports import MailError
from syncward.platform.smtp import SmtpMailer

BODY = "Léa waits for a decision.\n.\nhttp://127.0.0.1:8787/approve/abc\n"


class Conversation(socketserver.StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 ready\r\n")
        while line := self.rfile.readline().decode().strip():
            verb, _, argument = line.partition(" ")
            self.server.heard[verb := verb.upper()] = argument
            if verb == "DATA":
                self.wfile.write(b"354 go on\r\n")
                self.server.mail = b"".join(line.removeprefix(b".") for line in iter(self.rfile.readline, b".\r\n"))
            self.wfile.write(self.server.replies.get(verb, b"250 ok") + b"\r\n")


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(socket, "getfqdn", lambda: "client.example")  # smtplib would ask DNS for its own name.
    with socketserver.TCPServer(("127.0.0.1", 0), Conversation) as server:
        server.heard, server.mail = {}, None
        server.replies = {"EHLO": b"250-hello\r\n250 AUTH PLAIN", "AUTH": b"235 in", "QUIT": b"221 bye"}
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def message():
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = "syncward@example.com", "ops@example.com", "Décision"
    message.set_content(BODY)
    return message


@pytest.fixture
def send(server, message, local_platform, monkeypatch):
    def send(password="hunter2", port=server.server_address[1]):
        monkeypatch.setenv("SMTP_PASSWORD", password)
        settings = MailSettings(
            smtp_host="127.0.0.1", smtp_port=port, smtp_user="me", smtp_password="env:SMTP_PASSWORD"
        )
        SmtpMailer(settings, local_platform.secrets).send(message)

    return send


def read(raw):
    mail = email.message_from_bytes(raw, policy=email.policy.default)
    return mail["Subject"], mail.get_content().replace("\r\n", "\n")


def test_smtp_logs_in_and_delivers_the_message_whole(server, send):
    send()
    assert base64.b64decode(server.heard["AUTH"].split()[1]) == b"\0me\0hunter2"
    assert server.heard["RCPT"].lower() == "to:<ops@example.com>"
    assert read(server.mail) == ("Décision", BODY)


def test_nothing_is_sent_in_the_clear_to_a_server_on_another_machine(server, send, monkeypatch):
    monkeypatch.setattr("syncward.platform.smtp.LOOPBACK_HOSTS", ())
    with pytest.raises(MailError, match="NotSupported"):
        send()
    assert set(server.heard) == {"EHLO", "QUIT"}


def test_the_port_for_implicit_tls_never_falls_back_to_plain_text(server, send, monkeypatch):
    monkeypatch.setattr("syncward.platform.smtp.IMPLICIT_TLS_PORT", server.server_address[1])
    monkeypatch.setattr(Conversation, "handle", lambda self: self.wfile.write(b"220 ready, without TLS\r\n"))
    with pytest.raises(MailError, match=r"SSL|Connection|BrokenPipe"):
        send()


@pytest.mark.parametrize("verb", ["AUTH", "MAIL", "RCPT", "DATA"])
def test_a_refusal_at_any_step_is_reported_without_the_text_of_the_server(server, send, verb):
    server.replies[verb] = b"550 not for ops@example.com"
    with pytest.raises(MailError, match=r"^SMTP\w+$"):
        send()


def test_a_server_that_is_down_is_reported(send):
    with socket.socket() as unheard, pytest.raises(MailError, match="ConnectionRefused"):
        unheard.bind(("127.0.0.1", 0))
        send(port=unheard.getsockname()[1])


def test_a_password_that_smtp_cannot_carry_is_reported_and_not_quoted(send):
    with pytest.raises(MailError, match="not ASCII") as refusal:
        send(password="hünter2")
    assert "nter2" not in str(refusal.value)
    assert refusal.value.__cause__ is None


def test_ses_gets_the_message_as_seven_bit_text_with_crlf(aws, message):
    client("ses").verify_email_identity(EmailAddress="syncward@example.com")
    SesMailer().send(message)
    (sent,) = ses_backends[DEFAULT_ACCOUNT_ID]["us-east-1"].sent_messages
    assert sent.destinations == ["ops@example.com"]
    assert "\n" not in sent.raw_data.replace("\r\n", "")
    assert read(sent.raw_data.encode("ascii")) == ("Décision", BODY)


def test_a_sender_that_ses_has_not_verified_is_reported(aws, message):
    with pytest.raises(MailError, match="MessageRejected"):
        SesMailer().send(message)


def test_the_outbox_keeps_each_message_for_its_owner_alone(tmp_path, message):
    outbox = Outbox(tmp_path / "outbox")
    outbox.send(message)
    outbox.send(message)
    kept = [(read(path.read_bytes()), path.stat().st_mode & 0o777) for path in outbox.folder.iterdir()]
    assert kept == [(("Décision", BODY), 0o600)] * 2


def test_an_outbox_that_cannot_be_written_is_reported(tmp_path, message):
    (tmp_path / "file").touch()
    with pytest.raises(MailError):
        Outbox(tmp_path / "file").send(message)

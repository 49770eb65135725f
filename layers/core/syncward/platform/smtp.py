"""Mail through the operator's own server, on either platform."""

import smtplib
import ssl
from email.message import EmailMessage

from syncward.core.config import LOOPBACK_HOSTS, MailSettings
from syncward.core.errors import Refusal
from syncward.platform.ports import MailError, Secrets

TIMEOUT_SECONDS = 15
IMPLICIT_TLS_PORT = 465


class SmtpMailer:
    def __init__(self, settings: MailSettings, secrets: Secrets) -> None:
        self._settings = settings
        self._secrets = secrets

    def send(self, message: EmailMessage) -> None:
        settings = self._settings
        host, port, tls = settings.smtp_host or "", settings.smtp_port, ssl.create_default_context()
        try:
            with (
                smtplib.SMTP_SSL(host, port, timeout=TIMEOUT_SECONDS, context=tls)
                if port == IMPLICIT_TLS_PORT
                else smtplib.SMTP(host, port, timeout=TIMEOUT_SECONDS)
            ) as server:
                # The mail carries the authority to approve, so it never crosses a network in the clear.
                if port != IMPLICIT_TLS_PORT and host not in LOOPBACK_HOSTS:
                    server.starttls(context=tls)
                if settings.smtp_user and settings.smtp_password:
                    server.login(settings.smtp_user, self._secrets.resolve(settings.smtp_password))
                server.send_message(message)
        except UnicodeError:  # Its text would quote the password.
            raise MailError("the SMTP host is not valid, or the user or password is not ASCII") from None
        except Refusal as refusal:  # The password cannot be read.
            raise MailError(refusal.message) from refusal
        except OSError as error:
            raise MailError(type(error).__name__) from error

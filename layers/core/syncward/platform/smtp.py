"""Mail through the operator's own server, on either platform."""

import smtplib
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from email.message import EmailMessage

from syncward.core.errors import Refusal
from syncward.core.mail_settings import MailSettings
from syncward.core.models import LOOPBACK_HOSTS
from syncward.platform.ports import MailError, Secrets

TIMEOUT_SECONDS = 15
IMPLICIT_TLS_PORT = 465


class SmtpMailer:
    def __init__(self, settings: MailSettings, secrets: Secrets) -> None:
        self._settings = settings
        self._secrets = secrets

    def send(self, message: EmailMessage) -> None:
        with self._logged_in() as server:
            server.send_message(message)

    def try_connecting(self) -> None:
        with self._logged_in() as server:
            server.ehlo_or_helo_if_needed()

    @contextmanager
    def _logged_in(self) -> Iterator[smtplib.SMTP]:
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
                yield server
        except UnicodeError:  # Its text would quote the password.
            raise MailError("the SMTP host is not valid, or the user or password is not ASCII") from None
        except Refusal as refusal:  # The password cannot be read.
            raise MailError(refusal.message) from refusal
        except OSError as error:
            raise MailError(type(error).__name__) from error

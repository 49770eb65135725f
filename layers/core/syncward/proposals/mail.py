"""Composing Syncward's own mail. It names actions and syncs, never a customer: inboxes keep what they are sent."""

from dataclasses import dataclass, field
from email.message import EmailMessage
from email.policy import SMTP
from email.utils import formatdate, make_msgid
from functools import cache

from jinja2 import Environment, PackageLoader, select_autoescape

from syncward.config import Config
from syncward.core.logs import log
from syncward.core.text import visible
from syncward.platform.ports import MailError, Platform

# Long lines are allowed, so that a link stays in one piece for someone who reads the outbox in an editor.
_POLICY = SMTP.clone(max_line_length=998)


@dataclass
class Item:
    title: str
    detail: str
    url: str


@dataclass
class Letter:
    subject: str
    paragraphs: list[str]
    items: list[Item] = field(default_factory=list)
    link: tuple[str, str] | None = None  # Label and address.
    footer: str = ""


def send(platform: Platform, config: Config, recipient: str, letter: Letter) -> None:
    message = EmailMessage(_POLICY)
    message["From"] = f"Syncward <{config.mail.sender}>"
    message["To"] = recipient
    message["Subject"] = visible(" ".join(letter.subject.split()))
    message["Date"] = formatdate(platform.clock.now(), usegmt=True)
    message["Message-ID"] = make_msgid(domain=config.mail.sender.partition("@")[2])
    message["Auto-Submitted"] = "auto-generated"
    message.set_content(_templates().get_template("letter.txt").render(letter=letter))
    message.add_alternative(_templates().get_template("letter.html").render(letter=letter), subtype="html")
    platform.mailer.send(message)


def try_to_send(platform: Platform, config: Config, recipient: str, letter: Letter) -> bool:
    """True if it went out. A failure is logged."""
    try:
        send(platform, config, recipient, letter)
    except MailError as error:
        log("mail_failed", cause=str(error))
        return False
    return True


@cache
def _templates() -> Environment:
    return Environment(
        loader=PackageLoader("syncward.proposals"),
        autoescape=select_autoescape(["html"]),
        finalize=lambda value: visible(str(value)),
        trim_blocks=True,
        lstrip_blocks=True,
    )

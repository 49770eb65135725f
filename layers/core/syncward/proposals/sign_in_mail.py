"""Mail about signing in: the links that the consent page asks for, and news of passkeys."""

from typing import TYPE_CHECKING

from syncward.config import Config
from syncward.core.clock import moment_in_words
from syncward.core.digests import Digests
from syncward.records.grants import SignIn, SignInLink
from syncward.records.lease import OwnedLease
from syncward.records.passkeys import PasskeyNotice
from syncward.records.table import Table

if TYPE_CHECKING:
    from syncward.proposals.mail import Letter


def link_digest(digests: Digests, secret: str) -> str:
    return digests.of("sign-in link", secret)


class SignInMail:
    def __init__(self, table: Table, digests: Digests, config: Config) -> None:
        self._table = table
        self._digests = digests
        self._config = config

    def is_due(self) -> bool:
        return bool(self._table.page(PasskeyNotice, limit=1) or self._unmailed_links())

    def send(self, lease: OwnedLease) -> bool:
        """Return whether all of it went out."""
        sent = []
        for sign_in, link in self._unmailed_links():
            lease.keep_alive()
            sent.append(self._mail_link(sign_in, link))
        for notice in list(self._table.all(PasskeyNotice)):
            lease.keep_alive()
            sent.append(self._tell_approvers(notice))
        return all(sent)

    def _unmailed_links(self) -> list[tuple[SignIn, SignInLink]]:
        if not self._config.has_built_in_oauth or self._config.require_passkey:
            return []
        now, unmailed = self._table.clock.now(), []
        for sign_in in self._table.all(SignIn):
            is_open = not sign_in.is_spent and now < sign_in.expires_at
            if is_open and not sign_in.passkey and sign_in.approver in self._config.approvers:
                link = self._table.get(SignInLink, sign_in.key)
                if not (link and link.is_mailed):
                    unmailed.append((sign_in, link or SignInLink(key=sign_in.key, expires_at=sign_in.expires_at)))
        return unmailed

    def _mail_link(self, sign_in: SignIn, link: SignInLink) -> bool:
        from syncward.proposals.mail import Letter  # Imported late: the scheduler uses this class, and needs no Jinja.

        platform = self._table.platform
        secret = platform.random_hex(32)
        link.digest = link_digest(self._digests, secret)
        self._table.save(link)
        # The client is not named: a stranger chooses its name, and must not be able to write in our mail.
        letter = Letter(
            "Connect an agent to Syncward",
            ["Open this link in the browser where you began. Its page names the agent, and you choose what it may do."],
            link=("Sign in", f"{platform.url}/consent?sign_in={sign_in.key}&secret={secret}"),
            footer=f"It works once, until {moment_in_words(sign_in.expires_at, platform.time_zone)}. "
            "If you did not ask for it, ignore it, and give it to nobody.",
        )
        if not self._mail(sign_in.approver, letter):
            return False
        link.is_mailed = True
        self._table.save(link)
        return True

    def _tell_approvers(self, notice: PasskeyNotice) -> bool:
        letter = self._news(notice)
        untold = [approver for approver in self._config.approvers if approver not in notice.mailed_to]
        told = [approver for approver in untold if self._mail(approver, letter)]
        if told == untold:
            self._table.save(delete=[notice])
        elif told:
            notice.mailed_to += told
            self._table.save(notice)
        return told == untold

    def _news(self, notice: PasskeyNotice) -> "Letter":
        from syncward.proposals.mail import Letter

        when = moment_in_words(notice.at, self._table.platform.time_zone)
        if notice.what == "revoked":
            paragraphs = [f"{notice.by} revoked the passkey {notice.passkey} on {when}. It decides nothing any more."]
        else:
            paragraphs = [
                f"The passkey {notice.passkey} was enrolled on {when}, with a link from {notice.by}. "
                f"Whoever holds it can approve as {notice.approver}.",
                f"If that is a surprise, have the operator run: syncward approvers revoke {notice.passkey}",
            ]
        subject = f"A passkey of {notice.approver} was {notice.what}"
        return Letter(subject, paragraphs, footer="Every approver is told of this.")

    def _mail(self, person: str, letter: "Letter") -> bool:
        from syncward.proposals import mail

        return mail.try_to_send(self._table.platform, self._config, person, letter)

"""The notifier's jobs: mail to approvers, and alerts to operators when a sync's health or the configuration changes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from syncward.core.clock import MINUTE
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.jobs.alerts import Alerts, current_health
from syncward.platform.ports import Job, MailError
from syncward.platform.webhook import post_alert
from syncward.proposals import mail
from syncward.proposals.notifier import Notifier
from syncward.records.control import Control
from syncward.records.lease import Lease, OwnedLease
from syncward.records.monitoring import Channel
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.health import Health
from syncward.sync.standing import for_a_person, standing_of

_HEADLINES: dict[Health, str] = {
    "failed": "has failed",
    "held": "is held",
    "stale": "has gone stale",
    "paused": "is paused",
    "ok": "has recovered",
}


def send_mail(services: Services, job: Job) -> None:
    if job["name"] == "approvals":
        Notifier(services.proposals, services.config).send_mail()
    elif job["name"] == "configuration":
        report_configuration(services, None)
    else:
        _report_syncs(services)


def report_configuration(services: Services, problem: Refusal | None) -> None:
    """With a problem, `services` has what is known of the operators from a configuration that did load."""
    loads = problem is None
    letter = mail.Letter("Syncward's configuration loads again", ["Syncs and calls go on from where they stopped."])
    if problem:
        letter = mail.Letter(
            "Syncward's configuration cannot be loaded",
            [problem.message, "No sync runs and no call is answered until it is corrected. Nothing is lost meanwhile."],
            footer="You hear again when it loads. `syncward check` tries a configuration.",
        )
    if not Alerts(services).untold_configuration(loads=loads):
        return
    with _messenger(services) as messenger:
        if messenger:
            alerts = Alerts(services)  # Read again, now that nobody else can be telling them.
            told = partial(alerts.told_configuration, loads=loads)
            messenger.tell(alerts.untold_configuration(loads=loads), letter, told)


class ConfigurationWatch:
    """For a process that outlives a change to its configuration, and so knows whom the last good one named.

    The recovery is left to the scheduler, which notices it after a restart too.
    """

    def __init__(self, make_services: Callable[[], Services]) -> None:
        self._make_services = make_services
        self._last_good = make_services()

    def look(self) -> None:
        try:
            self._last_good = self._make_services()
        except Refusal as refusal:
            report_configuration(self._last_good, refusal)


class _Messenger:
    def __init__(self, services: Services, lease: OwnedLease) -> None:
        self._services = services
        self._lease = lease
        self._failed: set[Channel] = set()  # Not tried again in this job, or its time-outs would starve the other.

    def tell(self, channels: list[Channel], letter: mail.Letter, on_told: Callable[[Channel], None]) -> bool:
        """True if all of the channels carried it."""
        for channel in channels:
            if channel in self._failed:
                continue
            self._lease.keep_alive()
            was_carried = self._mail(letter) if channel == "mail" else self._post(letter)
            if was_carried:
                on_told(channel)
            else:
                self._failed.add(channel)
        return self._failed.isdisjoint(channels)

    def _mail(self, letter: mail.Letter) -> bool:
        """True if it reached one of the operators."""
        platform, config = self._services.platform, self._services.config
        sent = [mail.try_to_send(platform, config, one, letter) for one in config.operators or config.approvers]
        return any(sent)

    def _post(self, letter: mail.Letter) -> bool:
        reference = self._services.config.alert_webhook
        assert reference
        try:
            post_alert(self._services.platform, reference, [letter.subject, *letter.paragraphs])
        except MailError as error:
            log("mail_failed", channel="webhook", cause=str(error))
            return False
        return True


@contextmanager
def _messenger(services: Services) -> Iterator[_Messenger | None]:
    """None if another job is at it. The next tick asks again for whatever that one leaves."""
    try:
        lease = OwnedLease(services.table, "~health-mail", "notifier", 2 * MINUTE)
    except Refusal as refusal:
        if refusal.code != "lease_held":
            raise
        lease = None
    yield _Messenger(services, lease) if lease else None
    if lease:
        lease.release()


def _report_syncs(services: Services) -> None:
    with _messenger(services) as messenger:
        if not messenger:
            return
        alerts = Alerts(services)
        leases = {lease.key: lease for lease in services.table.all(Lease)}
        for sync, control in services.syncs.all():
            lease = leases.get(sync.name)
            health = current_health(sync, control, lease, services.clock.now())
            if channels := alerts.untold_health(control, health):
                letter = _health_letter(services, sync, control, lease, health)
                with alerts.telling_health(sync.name):
                    messenger.tell(channels, letter, partial(alerts.told_health, sync.name, health=health))
            if control.notice and alerts.has_notice(control):
                _pass_on_notice(messenger, alerts, sync.name, control.notice)


def _health_letter(
    services: Services, sync: Sync, control: Control, lease: Lease | None, health: Health
) -> mail.Letter:
    # A run may be queued or under way just now. The mail is read later, so its advice leaves that out.
    step = standing_of(services.proposals, sync, control, lease).next_step_at_rest()
    paragraphs = ["It needs no more attention." if health == "ok" else for_a_person(step, sync.name)]
    if health == "paused" and control.paused_by:
        paragraphs.insert(0, f"{control.paused_by} paused it. Nothing is synced meanwhile, not even an unsubscribe.")
    return mail.Letter(
        f"The sync {sync.name} {_HEADLINES[health]}",
        paragraphs,
        link=("See the syncs", f"{services.platform.url}/syncs"),
        footer="You hear again when this changes. `syncward status` shows every sync.",
    )


def _pass_on_notice(messenger: _Messenger, alerts: Alerts, name: str, notice: str) -> None:
    letter = mail.Letter(
        f"Many people have left the list of {name}", [notice], footer="You hear this once a day at most."
    )
    if messenger.tell(alerts.untold_notice(name, notice), letter, partial(alerts.told_notice, name, notice=notice)):
        alerts.end_notice(name, notice)

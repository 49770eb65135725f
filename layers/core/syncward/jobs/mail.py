"""The notifier's two jobs: mail to approvers, and mail to operators when a sync's health changes."""

from syncward.core.clock import MINUTE
from syncward.core.errors import Refusal
from syncward.core.logs import log
from syncward.platform.ports import Job, MailError
from syncward.proposals import mail
from syncward.proposals.notifier import Notifier
from syncward.records.control import Control, update_control
from syncward.records.lease import Lease, OwnedLease
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.health import Health, health_of
from syncward.sync.standing import for_a_person, standing_of

_HEADLINES = {"failed": "has failed", "held": "is held", "stale": "has gone stale", "ok": "has recovered"}


def send_mail(services: Services, job: Job) -> None:
    if job["name"] == "approvals":
        Notifier(services.proposals, services.config).send_mail()
    else:
        _send_health_mail(services)


def _send_health_mail(services: Services) -> None:
    try:
        mail_lease = OwnedLease(services.table, "~health-mail", "notifier", 2 * MINUTE)
    except Refusal as refusal:
        if refusal.code == "lease_held":
            return
        raise
    leases = {lease.key: lease for lease in services.table.all(Lease)}
    for sync, control in services.syncs.all():
        health = health_of(sync.written, control, leases.get(sync.name), services.clock.now())
        if health not in (control.reported_health, "paused"):
            mail_lease.keep_alive()
            _report(services, sync, control, leases.get(sync.name), health)
        if control.notice:
            mail_lease.keep_alive()
            _pass_on_notice(services, control.key, control.notice)
    mail_lease.release()


def _report(services: Services, sync: Sync, control: Control, lease: Lease | None, health: Health) -> None:
    # A run may be queued or under way just now. The mail is read later, so its advice leaves that out.
    step = standing_of(services.proposals, sync, control, lease).next_step_at_rest()
    letter = mail.Letter(
        f"The sync {control.key} {_HEADLINES[health]}",
        ["Its last run delivered every record." if health == "ok" else for_a_person(step, control.key)],
        footer="You hear again when this changes. `syncward status` shows every sync.",
    )
    if _tell_operators(services, letter):
        update_control(services.table, control.key, lambda stored: setattr(stored, "reported_health", health))


def _pass_on_notice(services: Services, name: str, notice: str) -> None:
    letter = mail.Letter(
        f"Many people have left the list of {name}", [notice], footer="You hear this once a day at most."
    )
    if _tell_operators(services, letter):
        update_control(services.table, name, lambda stored: setattr(stored, "notice", None))


def _tell_operators(services: Services, letter: mail.Letter) -> bool:
    """True if it reached one of them."""
    reached = False
    for operator in services.config.operators or services.config.approvers:
        try:
            mail.send(services.platform, services.config, operator, letter)
            reached = True
        except MailError as error:
            log("mail_failed", cause=str(error))
    return reached

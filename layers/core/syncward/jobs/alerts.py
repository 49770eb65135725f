"""What the operators have yet to hear. Each channel keeps its own account, so a failure of one spares the other."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property

from syncward.core.errors import Refusal
from syncward.records.control import Control, update_control
from syncward.records.lease import Lease
from syncward.records.monitoring import Alert, Channel, forget_told, note_doubt, note_told
from syncward.services import Services
from syncward.sync.catalog import Sync
from syncward.sync.health import Health, health_of

_CONFIGURATION = "~configuration"  # No sync's name has a tilde.


def current_health(sync: Sync, control: Control, lease: Lease | None, now: float) -> Health:
    """A sync whose definition no longer works has failed, even before anything asks it to run."""
    try:
        sync.check()
    except Refusal:
        return "paused" if control.paused else "failed"
    return health_of(sync.written, control, lease, now)


class Alerts:
    """Each `untold` method gives the channels that have not carried that news."""

    def __init__(self, services: Services) -> None:
        self._table = services.table
        config = services.config
        self._channels: list[Channel] = []
        if config.operators or config.approvers:
            self._channels.append("mail")
        if config.alert_webhook:
            self._channels.append("webhook")

    def untold_health(self, control: Control, health: Health) -> list[Channel]:
        if control.key in self._stored and self._stored[control.key].in_doubt:
            return self._channels
        return [channel for channel in self._channels if self._health_told(control, channel) != health]

    @contextmanager
    def telling_health(self, name: str) -> Iterator[None]:
        """After a crash in here, the operators may believe either state, so they are told whichever comes next."""
        note_doubt(self._table, name, True)
        yield
        note_doubt(self._table, name, False)

    def told_health(self, name: str, channel: Channel, health: Health) -> None:
        if channel == "mail":  # It has been kept in the control since format 1.
            update_control(self._table, name, lambda control: setattr(control, "reported_health", health))
        else:
            note_told(self._table, name, channel, health)

    def has_notice(self, control: Control) -> bool:
        return bool(control.notice and self._channels)

    def untold_notice(self, name: str, notice: str) -> list[Channel]:
        return [channel for channel in self._channels if self._told(f"{name}/notice", channel) != notice]

    def told_notice(self, name: str, channel: Channel, notice: str) -> None:
        note_told(self._table, f"{name}/notice", channel, notice)

    def end_notice(self, name: str, notice: str) -> None:
        """Once every channel has carried it. Another day's notice may have the very same words."""

        def clear(control: Control) -> None:
            if control.notice == notice:
                control.notice = None

        update_control(self._table, name, clear)
        forget_told(self._table, f"{name}/notice")

    def untold_configuration(self, *, loads: bool) -> list[Channel]:
        state = "ok" if loads else "broken"
        alert = self._table.get(Alert, _CONFIGURATION) if self._channels else None
        told = alert.told if alert else {}
        return [channel for channel in self._channels if told.get(channel, "ok") != state]

    def told_configuration(self, channel: Channel, *, loads: bool) -> None:
        note_told(self._table, _CONFIGURATION, channel, "ok" if loads else "broken")

    def _health_told(self, control: Control, channel: Channel) -> str:
        return control.reported_health if channel == "mail" else self._told(control.key, channel)

    def _told(self, about: str, channel: Channel) -> str:
        return self._stored[about].told.get(channel, "ok") if about in self._stored else "ok"

    @cached_property
    def _stored(self) -> dict[str, Alert]:
        return {alert.key: alert for alert in self._table.all(Alert)}

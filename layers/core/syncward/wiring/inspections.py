"""`check`, `preview` and `hooks` in a stack's own functions, since providers see their address and not ours.

The operator invokes the worker or the notifier directly, which no function may. The answer is the invocation's reply,
so the customers' values in it are neither stored nor logged.
"""

import base64
import zlib
from collections.abc import Iterator
from typing import Any, Literal

import orjson

from syncward.core.clock import Budget
from syncward.core.errors import OutOfTime, Refusal
from syncward.core.values import to_text
from syncward.jobs.checks import Check, check_connections_and_syncs, check_mail
from syncward.jobs.webhooks import Command, Report, manage_webhooks
from syncward.records.lease import RunSummary
from syncward.services import Services
from syncward.sync.changes import Change
from syncward.tools.dispatch import refused
from syncward.wiring.aws import Stack
from syncward.wiring.previews import preview_report

# The connection is silent until the reply, and many networks drop one that has been so for five minutes.
LONGEST_SECONDS = 280
SECONDS_TO_SUM_UP = 40  # A preview that has stopped reading still looks up its samples.
MAX_PACKED_BYTES = 4_000_000  # In base64 and with the report, this stays below Lambda's 6 MB for a reply.

Json = dict[str, Any]


class OlderStack(Exception):
    """The stack runs a release that cannot check or preview by itself."""


def checks_on(stack: Stack, send_mail: bool) -> Iterator[Check]:
    for fields in _ask(stack, "worker", {"kind": "check"})["checks"]:
        yield Check(*fields)
    for fields in _ask(stack, "notifier", {"kind": "mail", "send": send_mail})["checks"]:
        yield Check(*fields)


def preview_on(stack: Stack, sync: str, list_changes: bool) -> tuple[Json, list[list[str]]]:
    """The report, and a row of text for each change."""
    result = _ask(stack, "worker", {"kind": "preview", "sync": sync, "list_changes": list_changes})
    lines = zlib.decompress(base64.b64decode(result["changes"])).splitlines()
    return result["report"], [orjson.loads(line) for line in lines]


def webhooks_on(stack: Stack, command: Command, only: str | None) -> list[Report]:
    return list(_ask(stack, "worker", {"kind": "webhooks", "command": command, "only": only})["reports"])


def _ask(stack: Stack, function: Literal["worker", "notifier"], request: Json) -> Json:
    # An older release takes this for an empty batch of jobs, and so raises no alarm.
    reply = stack.invoke_and_wait(function, {"inspect": request, "Records": []})
    if error := reply.get("error"):
        raise Refusal(error["code"], error["message"])
    if "result" not in reply:
        raise OlderStack
    return dict(reply["result"])


def answer(stack: Stack, request: Json, seconds_left: float) -> Json:
    """The function's side."""
    seconds = min(seconds_left, LONGEST_SECONDS)
    result: Json
    try:
        if request["kind"] == "mail":
            result = {"checks": list(check_mail(stack.mail_services(), request["send"], on_aws=True))}
        elif request["kind"] == "check":
            result = {"checks": list(check_connections_and_syncs(stack.services(), seconds))}
        elif request["kind"] == "webhooks":
            budget = Budget(stack.platform.clock, seconds)
            result = {"reports": manage_webhooks(stack.services(), request["command"], request["only"], budget)}
        else:
            result = _preview(stack.services(), request["sync"], request["list_changes"], seconds)
    except Refusal as refusal:
        return refused(refusal)
    return {"result": result}


def _preview(services: Services, sync: str, list_changes: bool, seconds: float) -> Json:
    budget, changes = Budget(services.clock, seconds), _PackedChanges()

    def stop_in_time(summary: RunSummary) -> None:
        if budget.remaining() < SECONDS_TO_SUM_UP:
            raise OutOfTime

    try:
        report = preview_report(services, sync, budget, stop_in_time, changes.add if list_changes else None)
    except OutOfTime:
        message = "The preview took longer than the stack has. With `--here` it runs on this machine, with no limit."
        raise Refusal("out_of_time", message) from None
    if changes.left_out:
        report["left_out"].append(
            f"The CSV file has the first {changes.kept:,} rows, and lacks {changes.left_out:,} that did not fit in "
            "the stack's reply."
        )
    return {"report": orjson.loads(orjson.dumps(report, default=str)), "changes": changes.packed()}


class _PackedChanges:
    """Compressed lines of JSON, for as long as they fit in a reply."""

    def __init__(self) -> None:
        self.kept = 0
        self.left_out = 0
        self._compressor = zlib.compressobj()
        self._packed = bytearray()

    def add(self, change: Change) -> None:
        if len(self._packed) >= MAX_PACKED_BYTES:
            self.left_out += 1
            return
        self._packed += self._compressor.compress(orjson.dumps([to_text(value) for value in change]) + b"\n")
        self.kept += 1

    def packed(self) -> str:
        return base64.b64encode(self._packed + self._compressor.flush()).decode()

"""`syncward selftest`: a connector's assumptions, tried on the user's own account."""

import sys
import textwrap
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import TYPE_CHECKING, Annotated

import typer

from syncward import VERSION
from syncward.cli.console import Exit, print_json, say
from syncward.cli.options import AsJson, ConfigFile, StackName, StateFolder, open_installation
from syncward.cli.paths import DEFAULT_CONFIG, DEFAULT_STATE
from syncward.core.clock import MINUTE, Budget
from syncward.core.errors import OutOfTime, Refusal, invalid, unknown

if TYPE_CHECKING:
    from syncward.connectors.selftest import Finding, SelfTest
    from syncward.services import Services

RUN_SECONDS = 20 * MINUTE
CLEAN_UP_SECONDS = 5 * MINUTE
ASSUMPTION_WIDTH = 38
RESULT_WIDTH = 8
MEANING_WIDTH = 50
STYLES = {"holds": None, "differs": "yellow", "mismatch": "red", "untried": "dim"}
LEFT_BEHIND = "Some test records may be left. The next self-test removes them."


@dataclass
class Report:
    findings: list["Finding"] = field(default_factory=list)
    error: Refusal | None = None  # What ended the run early.
    interrupted: bool = False
    cleaned_up: bool = False

    @property
    def exit_code(self) -> Exit:
        if self.interrupted:
            return Exit.INTERRUPTED
        if self.error or not self.cleaned_up:
            return Exit.REFUSED
        return Exit.WAITING if any(finding.result == "mismatch" for finding in self.findings) else Exit.OK


def selftest(
    connection: Annotated[str, typer.Argument(metavar="CONNECTION", help="The connection's name.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
    state: StateFolder = DEFAULT_STATE,
    stack: StackName = None,
) -> None:
    """Try what Syncward assumes about a provider on your own account. Exits 3 on a mismatch."""
    services = open_installation(config, state, stack).services()
    test = self_test_of(services, connection)
    provider = services.config.connections[connection].title
    say(f"The self-test of {connection} ({provider}) runs from this machine. It will:", stderr=True)
    for step in test.plan():
        say(f"  - {step}", stderr=True)
    if not yes:
        _ask()
    say("Working. It can take a few minutes.", stderr=True)
    report = carry_out(services, connection, test)
    if as_json:
        _print_json(provider, report)
    else:
        _print_table(provider, report)
    raise typer.Exit(report.exit_code)


def self_test_of(services: "Services", name: str) -> "SelfTest":
    connections = services.config.connections
    if name not in connections:
        raise unknown("connection", name, connections)
    sources = []
    for sync, _ in services.syncs.all():
        if sync.written.source.connection == name:
            with suppress(Refusal):  # A definition that no longer works is for `syncward check` to report.
                sources.append(sync.source)
    test = connections[name].self_test(sources)
    if test is None:
        raise invalid(f"A {connections[name].type} connection has no self-test. `syncward check` tries it.")
    return test


def carry_out(services: "Services", name: str, test: "SelfTest") -> Report:
    from syncward.cli.work import stopping_gently

    report = Report()
    budget = _budget(services, RUN_SECONDS)
    try:
        with stopping_gently(budget, "removing any test records") as stopped:
            try:
                _run(services, name, test, budget, report)
            finally:
                _clean_up(services, name, test, report)
        report.interrupted = stopped.is_set()
    except KeyboardInterrupt:  # The second Ctrl-C.
        report.interrupted = True
    if report.interrupted:
        report.error = None  # It was only the budget that Ctrl-C ended.
    return report


def _run(services: "Services", name: str, test: "SelfTest", budget: Budget, report: Report) -> None:
    try:
        for finding in test.run(services.context(name, budget)):
            report.findings.append(finding)
    except Refusal as refusal:
        report.error = refusal
    except OutOfTime:
        report.error = Refusal("provider_error", f"It took over {RUN_SECONDS // MINUTE} minutes. Try again later.")


def _clean_up(services: "Services", name: str, test: "SelfTest", report: Report) -> None:
    try:
        test.clean_up(services.context(name, _budget(services, CLEAN_UP_SECONDS)))
        report.cleaned_up = True
    except Refusal as refusal:
        say(f"Cleaning up failed: {refusal.message}", "red", stderr=True)
    except OutOfTime:
        say("Cleaning up ran out of time.", "red", stderr=True)
    finally:
        if not report.cleaned_up:
            say(LEFT_BEHIND, "red", stderr=True)


def _budget(services: "Services", seconds: float) -> Budget:
    budget = Budget(services.clock, seconds)
    budget.leaves_reserve = True
    return budget


def _ask() -> None:
    if not sys.stdin.isatty():
        raise invalid("Nothing was done, because there is no terminal to ask on. Add --yes to go ahead.")
    if not typer.confirm("Go ahead?", default=False, err=True):
        raise Refusal("cancelled", "Nothing was done.")


def _print_json(provider: str, report: Report) -> None:
    result = {
        "ok": report.exit_code is Exit.OK,
        "version": VERSION,
        "provider": provider,
        "complete": not (report.error or report.interrupted),
        "cleaned_up": report.cleaned_up,
        "findings": [finding._asdict() for finding in report.findings],
    }
    if report.error:
        result["error"] = {"code": report.error.code, "message": report.error.message}
    print_json(result)


def _print_table(provider: str, report: Report) -> None:
    """Standard output is for pasting, so it has neither the connection's name nor an error, which may name a secret."""
    if report.findings:
        say(f"Syncward {VERSION}, self-test of {provider}\n")
        _print_row("Assumption", "Result", "What that means for you", "bold")
        _print_row("-" * ASSUMPTION_WIDTH, "-" * RESULT_WIDTH, "-" * MEANING_WIDTH, None)
        for finding in report.findings:
            _print_row(finding.assumption, finding.result, finding.meaning, STYLES[finding.result])
        counts = Counter[str](finding.result for finding in report.findings)
        say("\n" + ", ".join(f"{result}: {counts[result]}" for result in STYLES), "bold")
        if report.error or report.interrupted:
            say("It stopped before the end.")
    if report.error:
        say(f"Error ({report.error.code}): {report.error.message}", "red", stderr=True)


def _print_row(assumption: str, result: str, meaning: str, style: str | None) -> None:
    columns = (textwrap.wrap(assumption, ASSUMPTION_WIDTH), [result], textwrap.wrap(meaning, MEANING_WIDTH))
    for left, middle, right in zip_longest(*columns, fillvalue=""):
        say(f"{left:{ASSUMPTION_WIDTH}}  {middle:{RESULT_WIDTH}}  {right}".rstrip(), style)

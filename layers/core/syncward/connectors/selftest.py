"""A self-test: what a connector takes for granted about its provider, tried on the user's own account."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, TypeVar

from syncward.connectors.context import Context

Subject = TypeVar("Subject")


class Finding(NamedTuple):
    """One row of the table. People paste it in public, so it holds no text from the provider or the settings."""

    name: str  # Stable, for scripts.
    assumption: str
    # `differs`: not so, and Syncward copes at a cost. `mismatch`: not so, and syncs rest on it.
    result: Literal["holds", "differs", "mismatch", "untried"]
    meaning: str


class SelfTest(ABC):
    @abstractmethod
    def plan(self) -> list[str]:
        """What it will do, for the person who is asked first. It makes no request."""

    @abstractmethod
    def run(self, context: Context) -> Iterator[Finding]: ...

    def clean_up(self, context: Context) -> None:
        """Remove what this run made, and what any earlier one left. Raise if something may remain.

        It is called however `run` ended, with time of its own.
        """
        return


class Untried(Exception):
    """The account offers no way to try this assumption. The text says why."""


class Measured(NamedTuple):
    """A probe's answer, with a sentence that gives a figure."""

    holds: bool
    figure: str


Attempt = Callable[[Subject], bool | Measured]


@dataclass(frozen=True)
class Probe(Generic[Subject]):
    attempt: Attempt[Subject]
    assumption: str
    if_so: str
    if_not: str
    is_vital: bool

    def finding(self, subject: Subject) -> Finding:
        try:
            answer = self.attempt(subject)
        except Untried as untried:
            return self.untried(str(untried))
        holds, figure = answer if isinstance(answer, Measured) else (answer, "")
        if not holds:
            return self.not_so(figure)
        return Finding(self.attempt.__name__, self.assumption, "holds", f"{figure} {self.if_so}".lstrip())

    def not_so(self, seen: str) -> Finding:
        meaning = f"{seen} {self.if_not}".lstrip()
        return Finding(self.attempt.__name__, self.assumption, "mismatch" if self.is_vital else "differs", meaning)

    def untried(self, why: str) -> Finding:
        return Finding(self.attempt.__name__, self.assumption, "untried", why)


class Probes(list[Probe[Subject]]):
    """Probes in the order of their definition. Each is a function, whose name is that of its finding."""

    def rests_on(self, assumption: str, if_so: str, if_not: str) -> Callable[[Attempt[Subject]], None]:
        return lambda attempt: self.append(Probe(attempt, assumption, if_so, if_not, is_vital=True))

    def copes_without(self, assumption: str, if_so: str, if_not: str) -> Callable[[Attempt[Subject]], None]:
        return lambda attempt: self.append(Probe(attempt, assumption, if_so, if_not, is_vital=False))

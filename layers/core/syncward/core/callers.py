"""Who is calling, and what they may touch. No scope can approve."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from syncward.core.errors import Refusal

Scope = Literal["read", "propose", "apply", "admin"]
SCOPES: tuple[Scope, ...] = get_args(Scope)
AGENT_SCOPES: tuple[Scope, ...] = ("read", "propose", "apply")
SCRIPT = "script"  # Marks the code runner's reads, whose results fill no agent's context and so may be larger.


@dataclass(frozen=True)
class Caller:
    """A caller that names any connection or sync is limited to what it names."""

    owner: str
    scopes: list[str]
    connections: list[str] = field(default_factory=list)
    syncs: list[str] = field(default_factory=list)

    def may_use_connection(self, name: str) -> bool:
        return name in self.connections or not (self.connections or self.syncs)

    def may_use_sync(self, name: str, connections: list[str]) -> bool:
        return name in self.syncs if self.syncs else all(map(self.may_use_connection, connections))

    def require_scope(self, scope: str) -> None:
        if scope not in self.scopes:
            raise Refusal("forbidden", f"This key lacks the {scope!r} scope. Ask the operator for one that has it.")

    def require_connection(self, name: str) -> None:
        if not self.may_use_connection(name):
            raise out_of_reach()


def out_of_reach() -> Refusal:
    return Refusal("forbidden", "This key is limited to other connections or syncs. Ask the operator for a wider one.")

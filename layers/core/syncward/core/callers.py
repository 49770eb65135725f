"""Who is calling, and what they may touch. No permission can approve."""

from dataclasses import dataclass, field
from typing import Any, Literal, Self, get_args

from syncward.core.errors import Refusal

Permission = Literal["read", "propose", "apply", "admin"]
PERMISSIONS: tuple[Permission, ...] = get_args(Permission)
AGENT_PERMISSIONS: tuple[Permission, ...] = ("read", "propose", "apply")
SCRIPT = "script"  # Marks the code runner's reads, whose results fill no agent's context and so may be larger.


@dataclass(frozen=True)
class Caller:
    """A caller that names any connection or sync is limited to what it names."""

    owner: str
    permissions: list[str]
    connections: list[str] = field(default_factory=list)
    syncs: list[str] = field(default_factory=list)

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> Self:
        return cls(fields["owner"], fields["scopes"], fields.get("connections", []), fields.get("syncs", []))

    def to_json(self) -> dict[str, Any]:
        """Stored keys, `--json` output and the events between functions all name the permissions "scopes"."""
        return {"owner": self.owner, "scopes": self.permissions, "connections": self.connections, "syncs": self.syncs}

    def may_use_connection(self, name: str) -> bool:
        return name in self.connections or not (self.connections or self.syncs)

    def may_use_sync(self, name: str, connections: list[str]) -> bool:
        return name in self.syncs if self.syncs else all(map(self.may_use_connection, connections))

    def require_permission(self, permission: str) -> None:
        if permission not in self.permissions:
            # The operator grants it with `--scope`, so the message uses that word.
            message = f"This key lacks the {permission!r} scope. Ask the operator for one that has it."
            raise Refusal("forbidden", message)

    def require_connection(self, name: str) -> None:
        if not self.may_use_connection(name):
            raise out_of_reach()


def out_of_reach() -> Refusal:
    return Refusal("forbidden", "This key is limited to other connections or syncs. Ask the operator for a wider one.")

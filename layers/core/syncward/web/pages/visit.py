"""One request for a page, by someone whose mailed link works."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from starlette.datastructures import MultiDict, QueryParams
from starlette.responses import Response

from syncward.core.clock import Budget
from syncward.services import Services
from syncward.web.pages.rendering import render

PAGE_SECONDS = 15
STATUSES = {
    "not_found": 404,
    "too_large": 413,
    "already_decided": 409,
    "input_changed": 409,
    "invalid_input": 400,
    "not_an_approver": 403,
    "passkey_refused": 403,
}


class Note(NamedTuple):
    tone: Literal["good", "warn", "bad"]
    text: str


@dataclass
class Visit:
    services: Services
    person: str
    token: str
    query: QueryParams
    form: MultiDict | None  # None for a GET.
    status: int = 200
    notes: list[Note] = field(default_factory=list)  # What came of the form.
    unused_comment: str = ""  # It goes back into its box.

    @property
    def can_decide(self) -> bool:
        return self.person in self.services.config.approvers

    @property
    def needs_passkey(self) -> bool:
        return self.can_decide and self.services.config.require_passkey

    def budget(self, seconds: float = PAGE_SECONDS) -> Budget:
        return Budget(self.services.clock, seconds)

    def render(self, template: str, **values: Any) -> Response:
        zone = self.services.platform.time_zone
        return render(template, self.status, visit=self, token=self.token, zone=zone, **values)

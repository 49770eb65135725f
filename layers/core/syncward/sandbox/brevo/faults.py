"""Failures that a test orders in advance."""

from dataclasses import dataclass
from typing import Any

from .limits import limit_headers
from .protocol import Reply

CODE_BY_STATUS = {
    400: "invalid_parameter",
    401: "unauthorized",
    402: "not_enough_credits",
    403: "permission_denied",
    404: "document_not_found",
    405: "method_not_allowed",
    425: "account_in_process",
}


@dataclass(slots=True)
class Fault:
    method: str
    path_prefix: str
    status: int
    body: Any
    times: int
    lose_reply: bool
    skip: int

    def strikes(self, method: str, path: str) -> bool:
        """Count a request against this fault and say whether it is one that fails."""
        if self.times <= 0 or method != self.method or not path.startswith(self.path_prefix):
            return False
        if self.skip:
            self.skip -= 1
            return False
        self.times -= 1
        return True

    def reply(self) -> Reply:
        if self.status == 429:
            return Reply(429, self.body, limit_headers(limit=10, remaining=0, reset_seconds=1))
        usual = {"code": CODE_BY_STATUS.get(self.status, "internal_error"), "message": "Simulated failure"}
        return Reply(self.status, usual if self.body is None else self.body)

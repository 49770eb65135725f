"""Which function answers which method and path."""

import re
from collections.abc import Callable

from .account import Account
from .protocol import Call, Reply

Endpoint = Callable[[Account, Call], Reply]


class Routes(list[tuple[str, re.Pattern[str], Endpoint]]):
    def on(self, method: str, path: str) -> Callable[[Endpoint], Endpoint]:
        """Register an endpoint; each `{}` in the path stands for one segment."""

        def register(endpoint: Endpoint) -> Endpoint:
            self.append((method, re.compile(path.replace("{}", "([^/]+)")), endpoint))
            return endpoint

        return register

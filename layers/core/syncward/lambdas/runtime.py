"""What every function shares: its stack, its log and its metrics."""

import gc
import os
from collections.abc import Callable
from functools import cache, wraps
from typing import Any

from aws_lambda_powertools import Logger, Metrics

from syncward.core.errors import Refusal
from syncward.core.logs import log_crash
from syncward.wiring.aws import Stack

Handler = Callable[[dict[str, Any], Any], Any]

# Named as the package's own logger, so that its lines come out in Powertools' format.
_logger = Logger(service="syncward", log_uncaught_exceptions=False)
_metrics = Metrics(namespace="Syncward", service="syncward")

gc.freeze()  # What the imports made lasts, so a cold start need not pay for a collection that walks through it.


@cache
def stack() -> Stack:
    return Stack(os.environ)


def count(metric: str, value: float = 1, unit: str = "Count") -> None:
    _metrics.add_metric(metric, unit, value)


class HandlerFailed(Exception):
    """Raised in place of the real exception, whose text Lambda would log."""


def lambda_handler(handle: Handler) -> Handler:
    @wraps(handle)
    def handler(event: dict[str, Any], context: Any) -> Any:
        if event.get("keep_awake"):  # See the schedules of that name in the template.
            return {}
        _logger.append_keys(function=context.function_name, request_id=context.aws_request_id)
        try:
            return handle(event, context)
        except Exception as error:
            log_crash(error)
            raise HandlerFailed(error.code if isinstance(error, Refusal) else type(error).__name__) from None
        finally:
            if _metrics.metric_set:
                _metrics.add_dimension("stack", stack().name)
                _metrics.flush_metrics()

    return handler

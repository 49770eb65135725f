import json
import logging
import sys
import time
from functools import cache

import pytest
from botocore.client import BaseClient

from syncward.core.clock import SystemClock
from syncward.core.logs import logger
from syncward.sandbox.brevo import BrevoSimulator
from syncward.sandbox.server import serve


@cache
def lambda_log_handler():
    """Importing the runtime sets up the package's logger for good, so each test undoes that and redoes it."""
    from syncward.lambdas import runtime

    return runtime._logger.registered_handler


class _CurrentOutput:
    def write(self, text):
        sys.stdout.write(text)

    def flush(self):
        pass


@pytest.fixture
def lambda_log(monkeypatch, capsys):
    """Gives the lines that the functions have printed since it was last called."""
    level = logger.level
    monkeypatch.setattr(logger, "handlers", [])
    monkeypatch.setattr(logger, "propagate", False)
    for handler in logging.root.handlers:
        monkeypatch.setattr(handler, "filters", list(handler.filters))
    lambda_log_handler().stream = _CurrentOutput()
    logger.handlers = [lambda_log_handler()]
    logger.setLevel(logging.INFO)

    def lines():
        printed = capsys.readouterr()
        assert printed.err == ""
        return [json.loads(line) for line in printed.out.splitlines()]

    yield lines
    logger.setLevel(level)


@pytest.fixture
def cloud(aws, lambda_log, tmp_path, monkeypatch):
    from syncward.lambdas.runtime import stack
    from tests.lambdas.cloud import Cloud

    cloud, call_aws = Cloud(tmp_path, BrevoSimulator(now=lambda: SystemClock().now())), BaseClient._make_api_call

    def intercept(self, operation, request):
        service = self.meta.service_model.service_name
        return cloud.on_aws_call(lambda: call_aws(self, operation, request), service, operation, request)

    monkeypatch.setattr(BaseClient, "_make_api_call", intercept)
    waited = [0]  # Waits for Brevo's rate limits and imports move the clock on, and take no time.
    monkeypatch.setattr(SystemClock, "now", lambda self: time.time() + waited[0])
    monkeypatch.setattr(SystemClock, "sleep", lambda self, seconds: waited.__setitem__(0, waited[0] + max(0, seconds)))
    stack.cache_clear()
    sys.modules.pop("syncward.lambdas.oauth", None)  # Its routes would keep an earlier test's digest secret.
    with serve(cloud.brevo.handle) as brevo_url, serve(cloud.gateway) as url:
        cloud.create(brevo_url, url)
        yield cloud
    stack.cache_clear()
    assert cloud.denied == []

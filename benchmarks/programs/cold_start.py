"""Prints the CPU seconds that importing a handler and answering one event take, without the interpreter's start."""

import json
import sys
import time
from importlib import import_module
from types import SimpleNamespace

module, event = sys.argv[1], json.loads(sys.argv[2])
began = time.process_time()
context = SimpleNamespace(aws_request_id="cold", function_name="cold", get_remaining_time_in_millis=lambda: 900_000)
reply = import_module(module).handler(event, context)
seconds = time.process_time() - began
# The table is empty, so a plan or a proposal that the event names is not there.
assert reply.get("error", {}).get("code") in (None, "not_found") and not reply.get("batchItemFailures"), reply
assert reply.get("statusCode", 200) in (200, 404) and '"isError":true' not in str(reply), reply
print(seconds)

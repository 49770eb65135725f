"""Prints the CPU seconds that importing a handler and answering one event take, without the interpreter's start."""

import json
import sys
import time
from importlib import import_module
from types import SimpleNamespace

module, event = sys.argv[1], json.loads(sys.argv[2])
began = time.process_time()
reply = import_module(module).handler(event, SimpleNamespace(aws_request_id="cold", function_name="cold"))
seconds = time.process_time() - began
assert "error" not in reply and reply.get("statusCode", 200) == 200 and '"isError":true' not in str(reply), reply
print(seconds)

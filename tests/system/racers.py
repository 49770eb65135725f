"""Run as a program: 32 processes wait for each other, then do one thing on the stack. Prints what each got."""

import json
import multiprocessing
import sys

from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.core.errors import Refusal
from syncward.platform.aws.clients import client
from syncward.records.lease import Lease, OwnedLease
from syncward.tools.dispatch import invoke, load
from syncward.wiring.aws import Stack

RACERS = 32


def race(number, stack_name, tool, arguments, start, replies):
    client.cache_clear()  # No connection is shared with the parent.
    services = Stack.named(stack_name).services()
    services.table.get(Lease, services.digests.of("warm"))
    start.wait(timeout=180)
    if tool != "lease":
        return replies.put(invoke(lambda: services, tool, Caller(f"racer{number}", list(AGENT_PERMISSIONS)), arguments))
    try:
        return replies.put({"result": OwnedLease(services.table, "raced", f"racer{number}", 900).record.generation})
    except Refusal as refusal:
        return replies.put({"error": {"code": refusal.code}})


def main(stack_name, tool, arguments):
    # Forked from a parent that has loaded everything, since 32 start-ups would take longer than the race.
    load("syncs_apply"), load("brevo_apply")
    for service in ("cloudformation", "dynamodb", "s3", "secretsmanager", "sqs"):
        client(service)
    forking = multiprocessing.get_context("fork")
    start, replies = forking.Barrier(RACERS), forking.Queue()
    for number in range(RACERS):
        given = number, stack_name, tool, json.loads(arguments), start, replies
        forking.Process(target=race, args=given, daemon=True).start()
    print(json.dumps([replies.get(timeout=240) for _ in range(RACERS)]))


if __name__ == "__main__":
    main(*sys.argv[1:])

"""Telling the operator which fields the destination lacks, and offering to create them."""

import sys
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import typer

from syncward.cli.console import say

if TYPE_CHECKING:
    from syncward.connectors.destinations import Destination
    from syncward.services import Services


def report_missing_fields(services: "Services") -> bool:
    """True if some were created."""
    from syncward.core.clock import Budget
    from syncward.jobs.missing_fields import find_missing_fields

    runtime = replace(services.runtime(Budget(services.clock), read_only=True), answers={})
    created = False
    for missing in find_missing_fields(runtime, [sync for sync, _ in services.syncs.all()]):
        say(f"\n{missing.connection} lacks these mapped fields: {with_types(missing.types)}.", "yellow")
        created |= offer_to_create(missing.destination, missing.types)
    return created


def with_types(types: Mapping[str, str]) -> str:
    return ", ".join(f"{name} ({kind})" for name, kind in types.items())


def offer_to_create(destination: "Destination", types: Mapping[str, str]) -> bool:
    """True if they were created. Nothing is asked, and nothing written, unless a person is at a terminal."""
    if not (types and destination.creates_fields and sys.stdin.isatty() and sys.stdout.isatty()):
        return False
    if not typer.confirm(f"Create {'it' if len(types) == 1 else 'them'} now?", default=False):
        return False
    for name, kind in types.items():
        destination.create_field(name, kind)
        say(f"  Created {name}.", "green")
    return True

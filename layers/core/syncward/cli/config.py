"""`syncward config`: a deployed stack's configuration."""

import sys
from difflib import unified_diff
from typing import TYPE_CHECKING, Annotated

import typer

from syncward.cli.console import Exit, say, warn
from syncward.cli.options import ConfigFile, open_stack, operator
from syncward.cli.paths import DEFAULT_CONFIG
from syncward.core.errors import Refusal

if TYPE_CHECKING:
    from syncward.config import Config
    from syncward.wiring.aws import Stack

app = typer.Typer(help="Send a configuration to a deployed stack, or fetch it.", no_args_is_help=True)

RequiredStack = Annotated[str, typer.Option("--stack", help="The stack's name.", metavar="NAME")]


@app.command()
def push(
    stack: RequiredStack,
    config: ConfigFile = DEFAULT_CONFIG,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask.")] = False,
) -> None:
    """Check the configuration, show what differs, and make it the stack's. It holds from the next call."""
    from syncward.wiring.aws import CONFIG_BLOB
    from syncward.wiring.deployment import deployable_config
    from syncward.wiring.local import read_config_file

    content = read_config_file(config)
    checked = deployable_config(content, str(config))
    deployed = open_stack(stack)
    differs = _show_differences(deployed.platform.blobs.get(CONFIG_BLOB) or b"", content, stack, str(config))
    if differs and sys.stdin.isatty() and not yes and not typer.confirm("Push it?", err=True):
        raise typer.Exit(Exit.REFUSED)
    push_checked(deployed, content, checked)
    say(f"{config} is now the configuration of {stack}.")


def _show_differences(old: bytes, new: bytes, old_name: str, new_name: str) -> bool:
    before, after = (content.decode("utf-8-sig", "replace").splitlines() for content in (old, new))
    lines = list(unified_diff(before, after, old_name, new_name, lineterm=""))
    for line in lines:
        say(line, {"+": "green", "-": "red"}.get(line[0]))
    return bool(lines)


def push_checked(stack: "Stack", content: bytes, config: "Config") -> None:
    from syncward.records.monitoring import log_config
    from syncward.wiring import deployment
    from syncward.wiring.aws import CONFIG_BLOB, PUSHED_BLOB

    # Looked up first, so that a failure means that nothing was pushed.
    missing = [name for name in deployment.secrets_named(stack.name, config) if not deployment.has_secret(name)]
    unreadable = sorted(set(deployment.source_buckets(config)) - set(deployment.readable_buckets(stack)))
    stack.platform.blobs.put(CONFIG_BLOB, content)
    stack.platform.blobs.put(PUSHED_BLOB, content)
    log_config(stack.services().table, operator().owner)
    for name in missing:
        warn(f"The secret {name} does not exist. `syncward deploy` stores it, or use Secrets Manager.")
    for bucket in unreadable:
        warn(f"The bucket {bucket} is not in the stack's SourceBuckets. `syncward deploy` adds it.")
    if (config.approvers or config.operators) and "sender" not in config.mail.model_fields_set:
        warn("mail.sender is not set, so no mail will go out. Set it to an address that SES has verified.")


@app.command()
def pull(
    stack: RequiredStack,
    config: ConfigFile = DEFAULT_CONFIG,
    force: Annotated[bool, typer.Option("--force", help="Replace a local file that differs.")] = False,
) -> None:
    """Write the stack's configuration to a file."""
    from syncward.wiring.aws import CONFIG_BLOB

    content = open_stack(stack).platform.blobs.get(CONFIG_BLOB)
    if content is None:
        raise Refusal("not_found", f"{stack} has no configuration yet. Send one with `syncward config push`.")
    if config.exists() and config.read_bytes() != content and not force:
        advice = "Name another file with --config to compare them, or replace it with --force."
        raise Refusal("file_exists", f"{config} differs from the configuration of {stack}. {advice}")
    config.write_bytes(content)
    say(f"{config} holds the configuration of {stack}.")

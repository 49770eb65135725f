"""`syncward deploy`: from a checkout to a stack that an agent can call."""

import os
import platform
import re
import shutil
import subprocess
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from syncward.cli.config import RequiredStack, push_checked
from syncward.cli.console import Exit, print_json, say, warn
from syncward.cli.options import AsJson, ConfigFile, open_stack
from syncward.cli.paths import DEFAULT_CONFIG
from syncward.core.callers import AGENT_PERMISSIONS, Caller
from syncward.core.errors import Refusal, invalid, suggest

if TYPE_CHECKING:
    from syncward.wiring.aws import Stack

# A function is named after the stack and its tool, in 64 characters at most.
LONGEST_STACK_NAME = 40
BUILT_PACKAGES = ".aws-sam/build/Layer/python"


def deploy(
    stack: RequiredStack,
    parameter: Annotated[
        list[str] | None, typer.Option(metavar="NAME=VALUE", help="A template parameter. Others keep their values.")
    ] = None,
    permissions_boundary: Annotated[
        str | None, typer.Option(metavar="ARN", help="A policy that bounds every role.")
    ] = None,
    worker_concurrency: Annotated[int | None, typer.Option(min=2, max=1000, metavar="N", help="Jobs at once.")] = None,
    tag: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="For the stack and all that it holds.")
    ] = None,
    change_set_only: Annotated[
        bool, typer.Option("--change-set-only", help="Show the changes, and make none.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask before the changes are made.")] = False,
    as_json: AsJson = False,
    config: ConfigFile = DEFAULT_CONFIG,
) -> None:
    """Create or update a stack with SAM, store its secrets and configuration, and send a test mail."""
    from syncward.wiring import deployment
    from syncward.wiring.local import read_config_file

    if platform.system() == "Windows":
        raise Refusal("deploy_failed", "The layer is built with make and a POSIX shell. Clone and deploy inside WSL.")
    if not re.fullmatch(rf"[A-Za-z][A-Za-z0-9-]{{0,{LONGEST_STACK_NAME - 1}}}", stack):
        raise invalid(f"--stack: must be a letter, then letters, digits or hyphens; {LONGEST_STACK_NAME} at most.")
    content = read_config_file(config)
    checked = deployment.deployable_config(content, str(config))
    checkout = _checkout()
    parameters = {"SourceBuckets": ",".join(deployment.source_buckets(checked))} | _parsed(parameter or [], checkout)
    stated = {"PermissionsBoundary": permissions_boundary, "WorkerConcurrency": worker_concurrency}
    parameters |= _parsed([f"{name}={value}" for name, value in stated.items() if value is not None], checkout)
    tags = list(map(_as_tag, tag or ()))
    region = deployment.region()
    secrets = {} if change_set_only else _secrets_to_store(deployment.secrets_named(stack, checked))

    ask = sys.stdin.isatty() and not (yes or change_set_only)
    _sam(checkout, "build", "--no-cached")  # A cached layer would miss a change to uv.lock.
    deployment.require_connectors_in_layer(checked, checkout / BUILT_PACKAGES)
    _sam(
        checkout,
        *("deploy", "--stack-name", stack, "--resolve-s3", "--s3-prefix", stack, "--capabilities", "CAPABILITY_IAM"),
        *("--region", region),  # SAM and boto3 look for it in different places.
        *("--no-fail-on-empty-changeset", "--confirm-changeset" if ask else "--no-confirm-changeset"),
        *(["--no-execute-changeset"] if change_set_only else []),
        *(["--tags", *tags] if tags else []),
        *("--parameter-overrides", *(f'{name}="{value}"' for name, value in parameters.items())),
    )
    if change_set_only:
        if as_json:
            print_json({"stack": stack, "executed": False})
        else:
            say("The change set is above, and nothing was changed. To make the changes, deploy without that option.")
        return
    if ask and not typer.confirm("Go on to store the secrets and the configuration?", default=True, err=True):
        raise typer.Exit(Exit.REFUSED)  # SAM exits 0 even when its changes were declined.

    deployed = open_stack(stack)
    for name, value in secrets.items():
        deployment.store_secret(name, value)
    push_checked(deployed, content, checked)
    mail = deployment.send_test_mail(deployed)
    url = f"{(checked.public_url or deployed.platform.url).rstrip('/')}/mcp"
    result = {"stack": stack, "url": url, "secrets": list(secrets), "mail": mail, "key": _first_key(deployed)}
    if as_json:
        print_json(result)
    else:
        _report(result)
    raise typer.Exit(Exit.WAITING if mail["failed"] else Exit.OK)


def _checkout() -> Path:
    for folder in (*Path(__file__).resolve().parents, Path.cwd()):
        if (folder / "template.yaml").is_file() and (folder / "layers" / "core" / "syncward").is_dir():
            return folder
    raise Refusal("not_found", "Deploying needs Syncward's template.yaml. Run this in a clone of its repository.")


def _parsed(settings: list[str], checkout: Path) -> dict[str, str]:
    """SAM would pass over a misspelt name in silence."""
    section = (checkout / "template.yaml").read_text().partition("\nParameters:\n")[2].partition("\nConditions:")[0]
    known = re.findall(r"^  (\w+):", section, re.MULTILINE)
    parameters = {}
    for setting in settings:
        name, equals, value = setting.partition("=")
        if not equals or '"' in value:
            raise invalid("--parameter: write NAME=VALUE, such as AlarmEmail=ops@shop.example.")
        if name not in known:
            hint = suggest(name, known) or f" Known: {', '.join(known)}."
            raise invalid(f"--parameter: the template has no parameter {name!r}.{hint}")
        parameters[name] = value
    return parameters


def _as_tag(setting: str) -> str:
    key, equals, value = setting.partition("=")
    if not (key and equals) or '"' in setting:
        raise invalid("--tag: write KEY=VALUE, such as team=crm.")
    return f'"{key}"="{value}"'


def _secrets_to_store(named: dict[str, str]) -> dict[str, str]:
    """A secret that is stored already is kept when its variable is not set."""
    from syncward.wiring.deployment import has_secret

    values = {name: os.environ.get(variable, "").strip() for name, variable in named.items()}
    if missing := [named[name] for name, value in values.items() if not (has_secret(name) or value)]:
        advice = "Set each in the environment, and it will be stored. Nothing was deployed."
        raise Refusal(
            "invalid_config", f"The configuration names secrets with no value: {', '.join(missing)}. {advice}"
        )
    return {name: value for name, value in values.items() if value}


def _sam(checkout: Path, *arguments: str) -> None:
    sam = shutil.which("sam", path=f"{checkout / '.tools' / 'sam' / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}")
    if not sam:
        raise Refusal("not_found", "The AWS SAM CLI is not installed. Install it, or run `make sam` in the checkout.")
    if subprocess.run([sam, *arguments], cwd=checkout, stdout=sys.stderr).returncode:
        advice = "Its output is above. No secret or configuration was changed."
        raise Refusal("deploy_failed", f"`sam {arguments[0]}` failed. {advice}")


def _first_key(stack: "Stack") -> str | None:
    from syncward.web import keys

    if keys.list_keys(stack.platform):
        return None
    return keys.create_key(stack.platform, Caller("agent", list(AGENT_PERMISSIONS)))


def _report(result: dict[str, Any]) -> None:
    for name in result["secrets"]:
        say(f"Stored the secret {name}.")
    for reader in result["mail"]["sent"]:
        say(f"Sent a test mail to {reader}.")
    for reader, cause in result["mail"]["failed"].items():
        advice = "Verify mail.sender in SES, and in its sandbox each recipient too; or check the SMTP settings."
        if reader == "alert_webhook":
            advice = "Check the address that it names."
        warn(f"The test mail to {reader} failed ({cause}). {advice}")
    say(f"{result['stack']} serves MCP at {result['url']}", "bold green")
    if result["key"]:
        say(f"Its first key, which cannot be shown again: {result['key']}")
    else:
        say(f"Its keys are unchanged. Make another with `syncward keys create OWNER --stack {result['stack']}`.")

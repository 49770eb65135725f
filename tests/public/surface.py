"""What is public in a version of Syncward, as one flat table of places and their facts.

A release's snapshot is never written again. To make one, from this checkout:

    PYTHONPATH=RELEASE/layers/core python -m tests.public.surface RELEASE > tests/public/release-COMMIT.json
"""

import json
import sys
import tempfile
from pathlib import Path

import typer
import yaml

from syncward.cli.main import build_app
from syncward.cli.options import operator
from syncward.sync.controls import SYNC_ACTIONS
from syncward.tools import names
from syncward.tools.dispatch import invoke
from syncward.wiring.local import LocalInstallation
from tests.public.schemas import places_in

# CloudFormation replaces a resource whose logical id changes. These would take the records or the address with them.
LASTING_RESOURCES = ("Table", "Bucket", "DigestSecret", "Api")


def surface(root):
    """Of the package that is imported, and of the checkout at `root`."""
    places = [
        *_command("syncward", typer.main.get_command(build_app())),
        *_tools(),
        *_actions(),
        *_configuration(root / "docs" / "syncward.schema.json"),
        *_template(root / "template.yaml"),
    ]
    return json.loads(json.dumps(dict(places), default=str))


def _command(place, command):
    yield place, {}
    for position, parameter in enumerate(command.params):
        facts = {"types": [parameter.type_descriptor.annotation.__name__], "default": parameter.default}
        facts |= {"required": parameter.required, "repeats": parameter.multiple}
        facts |= {"minimum": parameter.min, "maximum": parameter.max}
        is_option = parameter.param_type_name == "option"
        for name in [*parameter.opts, *parameter.secondary_opts] if is_option else [f"argument {position + 1}"]:
            yield f"{place}/{name}", {fact: value for fact, value in facts.items() if _is_stated(value)}
    for name, subcommand in getattr(command, "commands", {}).items():
        yield from _command(f"{place}/{name}", subcommand)


def _is_stated(value):
    return value is not None and value is not False


def _tools():
    for tool in names.listing():
        yield f"tool/{tool['name']}", tool["annotations"]
        yield from places_in(f"tool/{tool['name']}/input", tool["inputSchema"])
        yield from places_in(f"result/{tool['name']}", tool["outputSchema"])


def _actions():
    with tempfile.TemporaryDirectory() as state:
        services = LocalInstallation(None, Path(state)).services
        listed = invoke(services, "brevo_actions", operator(), {})["result"]
        for kind in ("reads", "writes"):
            for name in listed[kind]:
                action = invoke(services, "brevo_actions", operator(), {"action": name})["result"]
                yield from places_in(f"{kind}/{name}", action["input_schema"])
    for name, action in SYNC_ACTIONS.items():
        schema = action.model_json_schema()
        if name == "define":  # Its settings are the configuration's.
            schema["properties"]["definition"] = {"type": "object"}
        yield from places_in(f"sync action/{name}", schema)


def _configuration(path):
    for place, facts in places_in("configuration", json.loads(path.read_text(encoding="utf-8"))):
        if "null" in facts.get("types", ()):  # TOML has none.
            facts["types"].remove("null")
        yield place, facts


def _template(path):
    template = yaml.load(path.read_text(encoding="utf-8"), getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    yield "parameter", {}
    for name, parameter in template["Parameters"].items():
        facts = {"types": [parameter["Type"]]}
        facts |= {"default": parameter["Default"]} if "Default" in parameter else {"required": True}
        facts |= {"enum": parameter["AllowedValues"]} if "AllowedValues" in parameter else {}
        for limit, fact in (("MinValue", "minimum"), ("MaxValue", "maximum")):
            facts |= {fact: float(parameter[limit])} if limit in parameter else {}
        yield f"parameter/{name}", facts
    for name in template["Outputs"]:
        yield f"output/{name}", {}
    for name in sorted(template["Resources"].keys() & LASTING_RESOURCES):
        yield f"resource/{name}", {"types": [template["Resources"][name]["Type"]]}


if __name__ == "__main__":
    lines = [f"{json.dumps(place)}: {json.dumps(facts)}" for place, facts in surface(Path(sys.argv[1])).items()]
    print("{\n" + ",\n".join(lines) + "\n}")

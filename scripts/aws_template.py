"""The parts of template.yaml that follow from the tools. Each lies between a BEGIN and an END comment."""

import re
from collections.abc import Iterable
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from scripts.tools import Tools
from syncward.tools.needs import Needs

_FUNCTION_ARN = "arn:${AWS::Partition}:lambda:${AWS::Region}:${AWS::AccountId}:function:${AWS::StackName}"
_QUEUE_ARNS = {"work": "!GetAtt WorkQueue.Arn", "mail": "!GetAtt MailQueue.Arn"}
_TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).with_name("templates")),
    undefined=StrictUndefined,
    trim_blocks=True,
    keep_trailing_newline=True,
)


def with_tools(template: str, tools: Tools) -> str:
    families = sorted({name.partition("_")[0] for name in tools})
    read_only = [name for name, tool in tools.items() if tool.permission == "read" and tool.changes == "nothing"]
    resources = [_resources(name, tool.needs) for name, tool in tools.items() if tool.needs is not None]
    template = _fill(template, "every tool", _function_arns(f"{family}_*" for family in families))
    template = _fill(template, "the read-only tools", _function_arns(read_only))
    in_vpc = [name for name, tool in tools.items() if tool.needs and tool.needs.provider_keys]
    with_aliases = [name + alias for name in ("approvals", "worker", *in_vpc) for alias in ("", ":live")]
    template = _fill(template, "the functions in the VPC", _function_arns(with_aliases))
    return _fill(template, "each tool's resources", "\n" + "".join(resources))


def _resources(name: str, needs: Needs) -> str:
    logical_id = "".join(word[0].upper() + word[1:] for word in name.split("_"))
    arns = ", ".join(_QUEUE_ARNS[queue] for queue in needs.queues)
    if len(needs.queues) > 1:
        arns = f"[{arns}]"
    return _TEMPLATES.get_template("tool.yaml.j2").render(id=logical_id, name=name, needs=needs, queue_arns=arns)


def _function_arns(names: Iterable[str]) -> str:
    return "".join(f"                  - !Sub {_FUNCTION_ARN}-{name}\n" for name in names)


def _fill(template: str, section: str, content: str) -> str:
    found = re.search(
        rf"# BEGIN make generate: {re.escape(section)}\n(.*?) *# END make generate\n", template, re.DOTALL
    )
    if not found:
        raise ValueError(f"template.yaml has lost the comments around {section!r}. Restore them.")
    return template[: found.start(1)] + content + template[found.end(1) :]

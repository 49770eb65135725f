"""template.yaml with its parameters filled in, and what each function's role allows."""

import re
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
STACK = "shop"
ACCOUNT = "123456789012"
_NO_VALUE = object()


class _Loader(getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
    def construct_function(self, name, node):
        kinds = {yaml.ScalarNode: self.construct_scalar, yaml.SequenceNode: self.construct_sequence}
        return {f"!{name}": kinds[type(node)](node)}


_Loader.add_multi_constructor("!", _Loader.construct_function)


@cache
def written():
    return yaml.load((ROOT / "template.yaml").read_text(), _Loader)


def arn(service, resource):
    return f"arn:aws:{service}:us-east-1:{ACCOUNT}:{resource}"


def listed(value):
    return value if isinstance(value, list) else [value]


class Template:
    """A reference to a resource gives its entry in `names`, or else the reference's own text."""

    def __init__(self, names=None, **parameters):
        self._names = {"AWS::StackName": STACK, "AWS::Region": "us-east-1", "AWS::AccountId": ACCOUNT}
        self._names |= {"AWS::StackId": "stack/shop/id", "AWS::Partition": "aws", "AWS::NoValue": _NO_VALUE}
        self._names |= names or {}
        for name, declared in written()["Parameters"].items():
            value = parameters.pop(name, declared["Default"])
            self._names[name] = value.split(",") if declared["Type"] == "CommaDelimitedList" else value
        assert not parameters
        self.resources = {
            name: self._resolve(resource)
            for name, resource in written()["Resources"].items()
            if "Condition" not in resource or self._holds(resource["Condition"])
        }
        self.outputs = {name: self._resolve(output["Value"]) for name, output in written()["Outputs"].items()}
        self.globals = self._resolve(written()["Globals"]["Function"])
        self.functions = {
            function["FunctionName"].removeprefix(f"{STACK}-"): function
            for function in self.of_type("AWS::Serverless::Function").values()
        }

    def of_type(self, kind):
        return {name: found.get("Properties") for name, found in self.resources.items() if found["Type"] == kind}

    def variables(self, function):
        own = self.functions[function].get("Environment", {}).get("Variables", {})
        return self.globals["Environment"]["Variables"] | own

    def grants(self, function):
        role = self.resources[self.functions[function]["Role"].removesuffix(".Arn")]["Properties"]
        policies = [self.resources[name]["Properties"] for name in role["ManagedPolicyArns"]] + role.get("Policies", [])
        return [s for policy in policies for s in policy["PolicyDocument"]["Statement"] if s["Effect"] == "Allow"]

    def allows(self, function, action, resource, partition=None):
        def matches(text, patterns):
            return any(fnmatchcase(text, pattern) for pattern in listed(patterns))

        def meets(condition):
            partitions = listed(partition)  # Several, if a transaction is judged whole.
            quantifiers = {"ForAllValues:StringEquals": all, "ForAnyValue:StringEquals": any}
            return all(
                quantifiers[operator](key in values["dynamodb:LeadingKeys"] for key in partitions)
                for operator, values in (condition or {}).items()
            )

        return any(
            matches(action, grant["Action"]) and matches(resource, grant["Resource"]) and meets(grant.get("Condition"))
            for grant in self.grants(function)
        )

    def who_may(self, action, resource, partition=None):
        return {function for function in self.functions if self.allows(function, action, resource, partition)}

    def _holds(self, condition):
        return self._resolve(written()["Conditions"][condition])

    def _resolve(self, node):
        if isinstance(node, list):
            return [value for value in map(self._resolve, node) if value is not _NO_VALUE]
        if not isinstance(node, dict):
            return node
        resolved = {key: value for key in node if (value := self._resolve(node[key])) is not _NO_VALUE}
        match next(iter(resolved.items()), None):
            case ("!GetAtt", "Network.Value"):
                return self._resolve(written()["Resources"]["Network"]["Properties"]["Value"])
            case ("!Ref" | "!GetAtt", name):
                return self._names.get(name, name)
            case ("!Sub", value):
                text, own = (value, {}) if isinstance(value, str) else value
                return re.sub(r"\$\{(.+?)}", lambda name: (self._names | own).get(name[1], name[1]), text)
            case ("!If", _):
                condition, then, otherwise = node["!If"]
                return self._resolve(then if self._holds(condition) else otherwise)
            case ("!Join", [separator, parts]):
                return separator.join(parts)
            case ("!Split", [separator, text]):
                return text.split(separator)
            case ("!Select", [index, values]):
                return values[index]
            case ("!Equals", [left, right]):
                return left == right
            case ("!Not", [value]):
                return not value
            case ("!And", values):
                return all(values)
        return resolved

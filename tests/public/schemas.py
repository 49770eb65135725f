"""A JSON Schema as a flat list of places, so that two can be compared however their models are divided."""

from collections import defaultdict

LOWER_LIMITS = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
UPPER_LIMITS = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")


def places_in(place, schema):
    return _places(place, [schema], schema.get("$defs", {}), required=False)


def _places(place, schemas, definitions, required):
    choices = [choice for schema in schemas for choice in _choices(schema, definitions)]
    yield place, _facts(choices) | ({"required": True} if required else {})
    by_kind = defaultdict(list)
    for choice in choices:
        if "properties" in choice:  # Each type of connection has settings of its own.
            by_kind[choice["properties"].get("type", {}).get("const")].append(choice)
    for kind, models in by_kind.items():
        parent = f"{place}/{kind}" if kind else place
        if kind:
            yield parent, {}
        for name in dict.fromkeys(name for model in models for name in model["properties"]):
            fields = [model["properties"][name] for model in models if name in model["properties"]]
            is_required = all(name in model.get("required", ()) for model in models)
            yield from _places(f"{parent}/{name}", fields, definitions, is_required)
    members = [choice.get(keyword) for choice in choices for keyword in ("items", "additionalProperties")]
    members += [member for choice in choices for member in choice.get("patternProperties", {}).values()]
    if members := [member for member in members if isinstance(member, dict) and member]:
        yield from _places(f"{place}/*", members, definitions, required=False)


def _choices(schema, definitions):
    rest = {keyword: value for keyword, value in schema.items() if keyword not in ("$ref", "anyOf", "oneOf")}
    if "$ref" in schema:
        options = [definitions[schema["$ref"].rpartition("/")[2]]]
    else:
        options = schema.get("anyOf") or schema.get("oneOf")
    if not options:
        return [rest]
    return [choice for option in options for choice in _choices(rest | option, definitions)]


def _facts(choices):
    """What holds for a value that may be any of the choices."""
    facts = {}
    if all("type" in choice for choice in choices):
        facts["types"] = sorted({choice["type"] for choice in choices})
    if defaults := [choice["default"] for choice in choices if choice.get("default") is not None]:
        facts["default"] = defaults[0]
    choices = [choice for choice in choices if choice.get("type") != "null"]
    if choices and all("enum" in choice or "const" in choice for choice in choices):
        values = [value for choice in choices for value in choice.get("enum") or [choice["const"]]]
        facts["enum"] = list(dict.fromkeys(values))
    for keyword in (*LOWER_LIMITS, *UPPER_LIMITS, "pattern"):
        if values := [choice[keyword] for choice in choices if keyword in choice]:
            facts[keyword] = max(values) if keyword in UPPER_LIMITS else min(values)
    return facts

"""JSON Schemas of the configuration, put together from the connectors' models."""

from collections.abc import Iterable
from typing import Any

from pydantic import BaseModel

from syncward.config import Config
from syncward.connectors.connector import Connector
from syncward.connectors.registry import find_connector
from syncward.core.definition import SyncDefinition

Schema = dict[str, Any]


def config_schema(connector_types: Iterable[str]) -> Schema:
    """For editors. It adds the short spellings, which the models accept before they validate."""
    connectors = list(filter(None, map(find_connector, connector_types)))
    schema = Config.model_json_schema()
    definitions = schema["$defs"]
    connections = schema["properties"]["connections"]["patternProperties"]
    connections |= dict.fromkeys(connections, _any_of(connectors, definitions))
    del definitions["Connector"]
    _add_sides(definitions["SyncDefinition"], connectors, definitions)
    definitions["FieldRule"] = {"anyOf": [{"type": "string"}, definitions["FieldRule"]]}
    definitions["ConsentRule"] = {"anyOf": [{"const": "assume"}, definitions["ConsentRule"]]}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema"} | schema | {"title": "Syncward's configuration"}


def definition_schema(connectors: list[type[Connector]]) -> Schema:
    """Of a sync between connections of these kinds."""
    schema = SyncDefinition.model_json_schema()
    _add_sides(schema, connectors, schema["$defs"])
    return schema


def _add_sides(definition: Schema, connectors: list[type[Connector]], definitions: Schema) -> None:
    sources = (connector.source_settings for connector in connectors)
    destinations = (connector.destination_settings for connector in connectors)
    definition["properties"]["source"] = _any_of(filter(None, sources), definitions)
    definition["properties"]["destination"] = _any_of(filter(None, destinations), definitions)
    del definitions["Side"]


def _any_of(models: Iterable[type[BaseModel]], definitions: Schema) -> Schema:
    choices = []
    for model in dict.fromkeys(models):
        schema = model.model_json_schema()
        schema.pop("description", None)  # A class's docstring is for those who read the code.
        definitions |= schema.pop("$defs", {})
        definitions[model.__name__] = schema
        choices.append({"$ref": f"#/$defs/{model.__name__}"})
    return {"anyOf": choices} if choices else {"type": "object"}

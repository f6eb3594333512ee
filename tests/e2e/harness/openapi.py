"""The OpenAPI document's operations, and checks against its schemas."""

import json
import re

from jsonschema import Draft202012Validator

from . import ROOT


def operations_of(document):
    return {
        (method.upper(), path): operation
        for path, item in document["paths"].items()
        for method, operation in item.items()
        if method != "parameters"
    }


DOCUMENT = json.loads((ROOT / "sessiond/api/openapi/openapi.json").read_text())
OPERATIONS = operations_of(DOCUMENT)


def find_operation(method, target):
    """The key in OPERATIONS of a request."""
    for key in OPERATIONS:
        pattern = re.sub(r"{\w+}", "[^/]+", key[1].replace("{path}", ".*"))
        if key[0] == method and re.fullmatch(pattern, target.partition("?")[0]):
            return key
    raise AssertionError(f"{method} {target} is not in the document")


def follow(node):
    if "$ref" not in node:
        return node
    section, name = node["$ref"].split("/")[-2:]
    return DOCUMENT["components"][section][name]


def closed(schema):
    """Without references, and refusing fields that it does not name: a reply may gain fields from
    release to release, but each must be described."""
    schema = dict(follow(schema))
    for base in map(follow, schema.pop("allOf", [])):
        base = closed(base)
        schema["properties"] = {**base["properties"], **schema["properties"]}
        schema["required"] = base.get("required", []) + schema.get("required", [])
    schema.pop("unevaluatedProperties", None)
    if "properties" in schema:
        schema["properties"] = {name: closed(part) for name, part in schema["properties"].items()}
        schema.setdefault("additionalProperties", False)
    if "items" in schema:
        schema["items"] = closed(schema["items"])
    for choice in {"anyOf", "oneOf"} & set(schema):
        schema[choice] = [closed(part) for part in schema[choice]]
    return schema


def faults(value, schema):
    errors = Draft202012Validator(closed(schema)).iter_errors(value)
    return [
        f"{list(fault.absolute_path)}: {fault.message[:300]}"
        for error in errors
        for fault in error.context or [error]
    ]

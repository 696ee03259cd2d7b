"""The part of GitHub's published OpenAPI description that the stand-in is held to.

`openapi.json` is cut from `generated/api.github.com.json` in the npm package @octokit/openapi,
under the licence beside it. After adding a route, cut it again:

    .venv/bin/python -m tests.support.github.description PATH_OF_THAT_FILE
"""

import json
import sys
from functools import cache
from pathlib import Path

import jsonschema

PATH = Path(__file__).with_name("openapi.json")
_PROSE = ("description", "example", "examples", "title", "externalDocs", "x-github", "summary")
_BLANKS = {"string": "x", "integer": 1, "number": 1, "boolean": False, "array": []}


@cache
def _whole():
    return json.loads(PATH.read_text(), object_hook=_as_json_schema)


def _as_json_schema(node):
    """OpenAPI 3.0 says `nullable` where JSON Schema has a type for that."""
    if node.get("nullable") is True:
        return {"anyOf": [{k: v for k, v in node.items() if k != "nullable"}, {"type": "null"}]}
    return node


def _follow(node):
    return _follow(_whole()[node["$ref"][2:]]) if "$ref" in node else node


def _validate(value, schema):
    root = schema | {"components": {"schemas": _schemas()}}
    jsonschema.Draft4Validator(root).validate(value)


@cache
def _schemas():
    prefix = "components/schemas/"
    return {k.removeprefix(prefix): v for k, v in _whole().items() if k.startswith(prefix)}


def _json_in(part):
    return _follow(part)["content"]["application/json"]["schema"]


def check_request(route, query, body):
    operation = _whole()[route]
    known = {each["name"]: each for each in map(_follow, operation.get("parameters", ()))}
    for name, value in query.items():
        assert name in known, f"{route} takes no {name}"
        _validate(int(value) if name in ("page", "per_page") else value, known[name]["schema"])
    if body is not None:
        schema = _json_in(operation["requestBody"])
        _validate(_completed(body, schema), schema)


@cache
def reply(route, status, given):
    """The JSON that is `given`, with whatever else GitHub always sends, and validated."""
    declared = _whole()[route]["responses"].get(str(status)) if status < 300 else None
    schema = _json_in(declared) if declared else _schemas()["basic-error"]
    _validate(whole := _completed(json.loads(given), schema), schema)
    return json.dumps(whole).encode()


def _completed(value, schema):
    """Raises for a field that the description does not have. `...` is a value not given."""
    schema = _follow(schema)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        if value is None or (value is ... and {"type": "null"} in choices):
            return None
        return _completed(value, next(filter(lambda x: _may_be(value, x), map(_follow, choices))))
    parts = [schema]
    for part in parts:
        parts += map(_follow, part.get("allOf", ()))
    if fields := {k: v for part in parts for k, v in part.get("properties", {}).items()}:
        required = {name: ... for part in parts for name in part.get("required", ())}
        fields = {name: {} for name in required} | fields  # it requires some that it leaves out
        given = required | ({} if value is ... else value)
        return {name: _completed(each, fields[name]) for name, each in given.items()}
    if isinstance(value, list):
        return [_completed(each, schema["items"]) for each in value]
    if value is not ...:
        return value
    return schema["enum"][0] if "enum" in schema else _BLANKS.get(schema.get("type"), {})


def _may_be(value, schema):
    """Rules are told apart by their `type`."""
    parts = map(_follow, schema.get("allOf", ()))
    kinds = next((part["properties"].get("type", {}).get("enum") for part in parts), None)
    return not kinds or value["type"] in kinds


def _cut(source, routes):
    kept = {}

    def bare(node, are_names=False):
        if isinstance(node, list):
            return [bare(each) for each in node]
        if not isinstance(node, dict):
            return node
        if isinstance(ref := node.get("$ref"), str) and ref[2:] not in kept:
            _, group, name = ref[2:].split("/")
            kept[ref[2:]] = None
            kept[ref[2:]] = bare(source["components"][group][name])
        return {
            key: bare(value, key == "properties" and not are_names)
            for key, value in node.items()
            if are_names or key not in _PROSE
        }

    bare({"$ref": "#/components/schemas/basic-error"})
    for route in routes:
        method, path = route.split()
        operation = source["paths"][path][method.lower()]
        answers = {code: x for code, x in operation["responses"].items() if code < "400"}
        kept[route] = bare(operation | {"responses": answers})
    kept["info"] = {key: source["info"][key] for key in ("title", "version", "license")}
    lines = (f"{json.dumps(k)}:{json.dumps(kept[k], separators=(',', ':'))}" for k in sorted(kept))
    return "{\n" + ",\n".join(lines) + "\n}\n"


if __name__ == "__main__":
    from fleettools.rehearsal.github.routes import ROUTES

    PATH.write_text(_cut(json.loads(Path(sys.argv[1]).read_text()), ROUTES))

"""JSON Schema checks. As a program, it checks the schema and value on its standard input."""

import json
import re
import resource
import sys
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators
from jsonschema.exceptions import best_match
from referencing import Registry

CPU_SECONDS = 3
MAX_MESSAGE = 500


def fault_in_schema(schema: dict[str, Any]) -> str | None:
    dialect = _dialect(schema)
    return _describe(dialect(dialect.META_SCHEMA).iter_errors(schema))


def fault_in_value(schema: dict[str, Any], value: object) -> str | None:
    dialect = validators.extend(_dialect(schema), {"pattern": _pattern})  # type: ignore[no-untyped-call]
    try:
        # With a registry of our own, a `$ref` to a URL is never fetched.
        return _describe(dialect(schema, registry=Registry()).iter_errors(value))
    except Exception as error:
        return f"the tool's schema cannot be applied ({str(error)[:MAX_MESSAGE]})"


def _dialect(schema: dict[str, Any]) -> Any:
    with suppress(TypeError, AttributeError, ValueError):  # `$schema` may be anything
        return validators.validator_for(schema, Draft202012Validator)
    return Draft202012Validator


def _pattern(_: object, pattern: str, value: object, _schema: object) -> Iterator[ValidationError]:
    with suppress(re.error):  # valid in JavaScript but not here, such as \p{L}
        if isinstance(value, str) and not re.search(pattern, value):
            yield ValidationError(f"{value!r} does not match {pattern!r}")


def _describe(errors: Iterator[ValidationError]) -> str | None:
    error = best_match(errors)
    return None if error is None else f"{error.json_path}: {error.message}"[:MAX_MESSAGE]


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))
    json.dump([fault_in_value(*pair) for pair in json.load(sys.stdin.buffer)], sys.stdout)

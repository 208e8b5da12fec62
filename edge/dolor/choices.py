"""What a setting may be, in words: for error messages and for the manual's tables."""

import json
import re

from msgspec import inspect

_PLACE = re.compile(r" - at (`key` in )?`\$(.*)`$")
_STEP = re.compile(r"\.(\w+)|\[([^\]]*)\]")
_MISSING = re.compile(r"Object missing required field `(\w+)`")


def options_of(kind: inspect.Type) -> list[inspect.Type]:
    """Return the plain types that it stands for. TOML cannot say None."""
    if isinstance(kind, inspect.Metadata):
        return options_of(kind.type)
    if isinstance(kind, inspect.UnionType):
        return [option for member in kind.types for option in options_of(member)]
    return [] if isinstance(kind, inspect.NoneType) else [kind]


def listed_values(kind: inspect.Type) -> list[str]:
    """Return every value of a setting that has only a few, as they are written in TOML."""
    values: list[str] = []
    for option in options_of(kind):
        if isinstance(option, inspect.LiteralType):
            values += map(json.dumps, option.values)
        elif isinstance(option, inspect.EnumType):
            values += (json.dumps(member.value) for member in option.cls)
        elif isinstance(option, inspect.BoolType):
            values += "true", "false"
        elif isinstance(option, inspect.CollectionType):
            values += listed_values(option.item_type)
    return values


def either(words: list[str]) -> str:
    return " or ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def with_choices(message: str, root: inspect.Type) -> str:
    """Add what would be right to msgspec's account of what is wrong."""
    place = _PLACE.search(message)
    steps = [name or index for name, index in _STEP.findall(place[2] if place else "")]
    if missing := _MISSING.match(message):
        steps.append(missing[1])
    kinds = options_of(root)
    for step in steps:
        kinds = [option for kind in kinds for option in _inside(kind, step)]
    if message.startswith("Object contains unknown field"):
        tables = (kind for kind in kinds if isinstance(kind, inspect.StructType))
        choices = [field.encode_name for table in tables for field in table.fields]
    elif missing or message.startswith(("Expected", "Invalid")):
        choices = [text for kind in kinds for text in listed_values(kind) or _range_of(kind)]
    else:  # one of our own messages
        choices = []
    return f"{message}; use {either(choices)}" if choices else message


def _inside(kind: inspect.Type, step: str) -> list[inspect.Type]:
    match kind:
        case inspect.StructType():
            inner = [field.type for field in kind.fields if field.encode_name == step]
        case inspect.CollectionType():
            inner = [kind.item_type]
        case inspect.TupleType():
            inner = [kind.item_types[int(step)]]
        case inspect.DictType():
            inner = [kind.value_type]
        case _:
            inner = []
    return [option for member in inner for option in options_of(member)]


def _range_of(kind: inspect.Type) -> list[str]:
    if not isinstance(kind, inspect.IntType | inspect.FloatType):
        return []
    bounds = {"at least": kind.ge, "above": kind.gt, "at most": kind.le, "below": kind.lt}
    stated = [f"{words} {bound:.10g}" for words, bound in bounds.items() if bound is not None]
    number = "a whole number" if isinstance(kind, inspect.IntType) else "a number"
    return [f"{number} that is {' and '.join(stated)}" if stated else number]

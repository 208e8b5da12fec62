"""Writes the manual's tables from the code: `python -m dolor_tools.settings_tables docs`.

A page marks each table's place with a pair of comments. The first names a kind of table, and what
it is made from:

    <!-- settings dolor.config:Config sensors.eda -->
    <!-- end -->

A field's words are its `Meta(description=...)`, or else the comment beside or above it.
"""

import ast
import json
import pkgutil
import re
from collections.abc import Callable, Iterable, Sequence
from inspect import getsource
from pathlib import Path

import click
import msgspec
from msgspec import inspect

from dolor.choices import either, listed_values, options_of
from dolor.protocol import messages
from dolor_tools.data.preparation.sets import SETS

_MARKED = re.compile(r"(<!-- (settings|fields|commands|sources) (.*?)-->\n).*?(<!-- end -->)", re.S)


def with_tables(page: str) -> str:
    return _MARKED.sub(lambda mark: mark[1] + _TABLES[mark[2]](*mark[3].split()) + mark[4], page)


def _settings(settings: str, name: str) -> str:
    kind = inspect.type_info(pkgutil.resolve_name(settings))
    for step in name.split("."):
        (kind,) = next(options_of(f.type) for f in _struct(kind).fields if f.encode_name == step)
    comments, rows = _comments(_struct(kind).cls), []
    for field in _struct(kind).fields:
        words = _description(field.type) or comments.get(field.name, "")
        if words or not _members(field.type):  # or else it has a table of its own
            rows.append((f"`{field.encode_name}`", _default(field), _with_values(words, field)))
    return _markdown((f"`[{name}]`", "Default", ""), rows)


def _fields(message: str, *heading: str) -> str:
    """List the fields that a message adds to those that it inherits."""
    cls = getattr(messages, message)
    comments, rows, plain = _comments(cls), [], []
    for field in _own_fields(cls):
        members = ", ".join(f"`{name}`" for name in _members(field.type))
        words = _with_values(comments[field.name], field) + (f" ({members})" if members else "")
        if words:
            rows.append((f"`{field.name}`", words.strip()))
        else:
            plain.append(f"`{field.name}`")
    return _markdown((" ".join(heading), ""), rows + [(", ".join(plain), "")] * bool(plain))


def _commands() -> str:
    rows = []
    for cls in messages.COMMAND_TYPES:
        fields = (
            f"`{field.name}`" + (f" ({default})" if (default := _default(field)) else "")
            for field in _own_fields(cls)
        )
        words = " ".join(cls.__doc__.split())
        rows.append((f"`{cls.__struct_config__.tag}`", ", ".join(fields), words))
    return _markdown(("`command`", "Fields", ""), rows)


def _sources() -> str:
    rows = (
        (
            f"`{name}`" + "†" * (not public.may_train),
            f"[{source.name}]({source.address})" if source.is_repository else source.address,
            source.credit,
            source.licence,
        )
        for name, public in SETS.items()
        for source in public.sources
    )
    return _markdown(("Folder", "Source", "Credit", "Licence"), rows)


_TABLES: dict[str, Callable[..., str]] = {
    "settings": _settings,
    "fields": _fields,
    "commands": _commands,
    "sources": _sources,
}


def _markdown(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(row)} |".replace("  ", " ") for row in (heading, *rows))
    return "\n".join([head, "|-" * len(heading) + "|", *body, ""])


def _struct(kind: inspect.Type) -> inspect.StructType:
    assert isinstance(kind, inspect.StructType)
    return kind


def _own_fields(cls: type) -> list[inspect.Field]:
    own = _comments(cls)
    return [field for field in _struct(inspect.type_info(cls)).fields if field.name in own]


def _comments(cls: type) -> dict[str, str]:
    """Return each field that the class itself declares, with the comment beside or above it."""
    source = getsource(cls)
    lines, comments = source.splitlines(), {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.AnnAssign):
            beside = lines[(node.end_lineno or 0) - 1].partition("  # ")[2]
            above = re.match(r" *# (.*)|", lines[node.lineno - 2])
            comments[ast.unparse(node.target)] = beside or (above and above[1]) or ""
    return comments


def _members(kind: inspect.Type) -> list[str]:
    """Name the fields of a nested record, unless it is a message and so has its own table."""
    for option in options_of(kind):
        if isinstance(option, inspect.CollectionType):
            return _members(option.item_type)
        if isinstance(option, inspect.StructType | inspect.DataclassType):
            return [] if getattr(option, "tag", None) else [field.name for field in option.fields]
    return []


def _with_values(words: str, field: inspect.Field) -> str:
    values = [f"`{value}`" for value in listed_values(field.type) if value.startswith('"')]
    return ": ".join(filter(None, [words, either(values)]))


def _description(kind: inspect.Type) -> str | None:
    if isinstance(kind, inspect.Metadata):
        return (kind.extra_json_schema or {}).get("description") or _description(kind.type)
    members = kind.types if isinstance(kind, inspect.UnionType) else ()
    return next(filter(None, map(_description, members)), None)


def _default(field: inspect.Field) -> str:
    if field.required:
        return "needed"
    if field.default in (None, (), msgspec.NODEFAULT):
        return ""
    return f"`{json.dumps(msgspec.to_builtins(field.default))}`"


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folder: Path) -> None:
    """Bring the tables of every page in FOLDER up to date."""
    for page in sorted(folder.glob("*.md")):
        if (current := with_tables(page.read_text())) != page.read_text():
            page.write_text(current)
            click.echo(page)


if __name__ == "__main__":
    main()

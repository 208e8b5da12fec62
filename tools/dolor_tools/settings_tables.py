"""Writes the manual's settings tables from the code: `python -m dolor_tools.settings_tables docs`.

A page marks each table's place with a pair of comments, which name the settings and the table:

    <!-- settings dolor.config:Config sensors.eda -->
    <!-- end -->

A row's words are its field's `Meta(description=...)`.
"""

import json
import pkgutil
import re
from pathlib import Path

import click
import msgspec
from msgspec import inspect

from dolor.choices import either, listed_values, options_of

_MARKED = re.compile(r"(<!-- settings (\S+) (\S+) -->\n).*?(<!-- end -->)", re.DOTALL)


def with_tables(page: str) -> str:
    return _MARKED.sub(lambda mark: mark[1] + _table(mark[2], mark[3]) + mark[4], page)


def _table(settings: str, name: str) -> str:
    kind = inspect.type_info(pkgutil.resolve_name(settings))
    heading = f"[{name}]"
    for step in name.split("."):
        (kind,) = next(options_of(f.type) for f in _fields(kind) if f.encode_name == step)
        if isinstance(kind, inspect.CollectionType):
            (kind,), heading = options_of(kind.item_type), f"[[{name}]]"
    rows = [_row(field, name) for field in _fields(kind)]
    return "\n".join([f"| `{heading}` | Default | |", "|-|-|-|", *filter(None, rows), ""])


def _fields(kind: inspect.Type) -> tuple[inspect.Field, ...]:
    assert isinstance(kind, inspect.StructType)
    return kind.fields


def _row(field: inspect.Field, table: str) -> str | None:
    words = _description(field.type)
    if words is None:
        if any(isinstance(option, inspect.StructType) for option in options_of(field.type)):
            return None  # a table of its own
        raise ValueError(f"{field.encode_name} in [{table}] needs a Meta(description=...)")
    values = [f"`{value}`" for value in listed_values(field.type) if value.startswith('"')]
    if values:
        words += f": {either(values)}"
    return f"| `{field.encode_name}` | {_default(field)} | {words} |"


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
    """Bring the settings tables of every page in FOLDER up to date."""
    for page in sorted(folder.glob("*.md")):
        if (current := with_tables(page.read_text())) != page.read_text():
            page.write_text(current)
            click.echo(page)


if __name__ == "__main__":
    main()

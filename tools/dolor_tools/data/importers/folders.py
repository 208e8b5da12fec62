"""Finding a layout's folders, wherever an archive put them."""

from pathlib import Path


def find_below(folder: Path, pattern: str, depth: int = 2) -> list[Path]:
    """Return the shallowest matches of `pattern`, at most `depth` folders down."""
    for level in range(depth + 1):
        found = sorted(
            path
            for path in folder.glob("*/" * level + pattern)
            if not any(
                part.startswith((".", "__MACOSX")) for part in path.relative_to(folder).parts
            )
        )
        if found:
            return found
    return []

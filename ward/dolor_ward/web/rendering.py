"""The templates, and the static files that they name."""

import zlib
from pathlib import Path
from typing import Any

import jinja2
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from dolor_ward import words

STATIC_FOLDER = Path(__file__).parents[1] / "static"
# The address changes with the content, so browsers may keep the files for good.
_static_content = b"".join(file.read_bytes() for file in sorted(STATIC_FOLDER.iterdir()))
STATIC_URL = f"/static/{zlib.crc32(_static_content):08x}"
_templates = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parents[1] / "templates"),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
for _wording in (words.duration, words.clock, words.date, words.when, words.sentence):
    _templates.filters[_wording.__name__] = _wording
_style_sheets = dict.fromkeys(["ward.css", *sorted(f.name for f in STATIC_FOLDER.glob("*.css"))])
_templates.globals.update(MAX_LISTED=200, STATIC_URL=STATIC_URL, STYLE_SHEETS=_style_sheets)


def render(request: Request, template: str, status: int = 200, **values: Any) -> Response:
    parts = request.app.state
    frame = {"ward_name": parts.station.config.ward.name, "validation": parts.live.validation}
    frame["outbound"] = parts.outbound.is_on
    html = _templates.get_template(template).render(frame | values)
    return HTMLResponse(html, status)

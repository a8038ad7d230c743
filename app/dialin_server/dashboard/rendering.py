"""Templates, static files, and the headers that keep users' text from running as code."""

from functools import cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fastapi.responses import HTMLResponse

from dialin import wording

if TYPE_CHECKING:
    from jinja2 import Environment

HERE = Path(__file__).parent
LIBRARIES = {
    "plotly": ["package_data/plotly.min.js"],
    "fastapi_offline": ["static/swagger-ui-bundle.js", "static/swagger-ui.css"],
}
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
        "frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
    ),
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


@cache
def static_files() -> dict[str, Path]:
    found = list((HERE / "static").iterdir())
    for package, paths in LIBRARIES.items():
        spec = find_spec(package)
        assert spec is not None and spec.origin is not None
        found += [Path(spec.origin).parent / path for path in paths]
    return {file.name: file for file in found}


@cache
def _environment() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    found = Environment(
        loader=FileSystemLoader(HERE / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    found.globals.update(words=wording, version=version("dialin"))
    found.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return found


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.html").render(values)


def page(template: str, status: int = 200, **values: Any) -> HTMLResponse:
    return HTMLResponse(render(template, status=status, **values), status, HEADERS)

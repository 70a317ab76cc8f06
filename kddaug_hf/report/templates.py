"""The templates of the report, the review page and the plot, in which users' text is escaped."""

import base64
import hashlib
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined


def _number(value: object) -> object:
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.1f}" if isinstance(value, float) else value


TEMPLATES = Environment(loader=PackageLoader("kddaug_hf.report", "assets"), autoescape=True, undefined=StrictUndefined)
TEMPLATES.filters["number"] = _number


def render_page(template: str, script: str, **values: Any) -> str:
    """A page that loads nothing, and whose content policy lets only the asset `script` run."""
    code = files("kddaug_hf.report").joinpath("assets", script).read_text(encoding="utf-8")
    code_hash = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    policy = f"default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'sha256-{code_hash}'"
    return TEMPLATES.get_template(template).render(script=code, policy=policy, **values)

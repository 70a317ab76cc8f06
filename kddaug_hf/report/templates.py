"""The templates of the report and the plot, in which users' text is escaped."""

from jinja2 import Environment, PackageLoader, StrictUndefined


def _number(value: object) -> object:
    if value is None:
        return "-"
    return f"{value:,}" if isinstance(value, int) else f"{value:.1f}" if isinstance(value, float) else value


TEMPLATES = Environment(loader=PackageLoader("kddaug_hf.report", "assets"), autoescape=True, undefined=StrictUndefined)
TEMPLATES.filters["number"] = _number

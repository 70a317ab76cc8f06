"""What a source says of its own licence and authors."""

import re
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.json_files import json_header, json_shape
from kddaug_hf.readers.layout import Layout
from kddaug_hf.settings import ImportSettings


def describe_source(layout: Layout, settings: ImportSettings, has_pictures: bool) -> dict[str, Any]:
    """The manifest's `source`. It holds only what the user or the files state."""
    paths = [*layout.questions.values(), *(table.path for table in layout.tables if table.path), *layout.scenes]
    header = (
        json_header(paths[0], "questions")
        if paths
        and paths[0].name.lower().endswith((".json", ".json.gz"))
        and (layout.questions or (layout.scenes and not json_shape(paths[0]).is_lines))
        else {}
    )
    stated = ", ".join(
        filter(None, (header.get("license.name"), header.get("license.url"), header.get("info.license")))
    )
    credit = ", ".join(filter(None, (header.get(f"info.{name}") for name in ("contributor", "year", "url"))))
    # The questions' licence does not cover pictures, so it is the corpus's only if there are none.
    commons = None if has_pictures else re.search(r"creativecommons\.org/licenses/([a-z-]+)/(4\.0)", stated)
    given = "-".join(settings.license.lower().split()) if settings.license else None
    if given is not None and not re.fullmatch(r"[a-z0-9][a-z0-9.+-]*", given):
        raise KddaugError(f"--license takes a Hub id such as cc-by-4.0, mit or other, not {settings.license!r}.")
    return {
        "files": list(dict.fromkeys(path.name for path in paths)) or [layout.name],
        "layout": "vqa" if layout.questions or any(table.columns.is_vqa for table in layout.tables) else "table",
        "validation": {"share": settings.validation, "seed": settings.seed} if settings.validation else None,
        "license": given or (commons and f"cc-{commons[1]}-{commons[2]}"),
        "stated_license": stated or None,
        "credit": settings.credit or credit or None,
        "given": {
            "license": settings.license,
            "credit": settings.credit,
        },  # Unlike a header's, these outlast the files.
    }

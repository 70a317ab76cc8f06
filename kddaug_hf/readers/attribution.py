"""What a source says of its own licence and authors."""

import re
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from kddaug_hf.errors import KddaugError
from kddaug_hf.readers.json_files import json_header
from kddaug_hf.readers.json_shapes import json_shape
from kddaug_hf.readers.layout import Layout
from kddaug_hf.settings.importing import ImportSettings

# The Hub refuses a card with any other id: https://huggingface.co/docs/hub/repositories-licenses
_LICENSES = """
    afl-3.0 agpl-3.0 apache-2.0 apple-amlr apple-ascl artistic-2.0 bigcode-openrail-m bigscience-bloom-rail-1.0
    bigscience-openrail-m bsd bsd-2-clause bsd-3-clause bsd-3-clause-clear bsl-1.0 c-uda cc cc-by-2.0 cc-by-2.5
    cc-by-3.0 cc-by-4.0 cc-by-nc-2.0 cc-by-nc-3.0 cc-by-nc-4.0 cc-by-nc-nd-3.0 cc-by-nc-nd-4.0 cc-by-nc-sa-2.0
    cc-by-nc-sa-3.0 cc-by-nc-sa-4.0 cc-by-nd-4.0 cc-by-sa-3.0 cc-by-sa-4.0 cc0-1.0 cdla-permissive-1.0
    cdla-permissive-2.0 cdla-sharing-1.0 creativeml-openrail-m deepfloyd-if-license ecl-2.0 epl-1.0 epl-2.0
    etalab-2.0 eupl-1.1 eupl-1.2 fair-noncommercial-research-license gemma gfdl gpl gpl-2.0 gpl-3.0 grok2-community
    h-research intel-research isc lgpl lgpl-2.1 lgpl-3.0 lgpl-lr llama2 llama3 llama3.1 llama3.2 llama3.3 llama4
    lppl-1.3c mit mpl-2.0 ms-pl ncsa odbl odc-by ofl-1.1 openmdw-1.0 openrail openrail++ osl-3.0 other pddl
    postgresql unknown unlicense wtfpl zlib
"""


def describe_source(layout: Layout, settings: ImportSettings, has_pictures: bool) -> dict[str, Any]:
    """The manifest's `source`. It holds only what the user or the files state."""
    paths = [*layout.questions.values(), *(table.path for table in layout.tables if table.path), *layout.scenes]
    header = _header(layout, paths[0]) if paths else {}
    stated = ", ".join(
        filter(None, (header.get("license.name"), header.get("license.url"), header.get("info.license")))
    )
    credit = ", ".join(filter(None, (header.get(f"info.{name}") for name in ("contributor", "year", "url"))))
    # The questions' licence does not cover pictures, so it is the corpus's only if there are none.
    commons = None if has_pictures else re.search(r"creativecommons\.org/licenses/([a-z-]+)/(4\.0)", stated)
    given = settings.license and _hub_license(settings.license)
    return {
        "files": list(dict.fromkeys(path.name for path in paths)) or [layout.name],
        "layout": "vqa" if layout.questions or any(table.columns.is_vqa for table in layout.tables) else "table",
        "validation": {"share": settings.validation, "seed": settings.seed} if settings.validation else None,
        "license": given or (commons and f"cc-{commons[1]}-{commons[2]}"),
        "stated_license": stated or None,
        "credit": settings.credit or credit or None,
        # Unlike a header's, these outlast the files.
        "given": {"license": settings.license, "credit": settings.credit},
    }


def _header(layout: Layout, path: Path) -> dict[str, str]:
    """What stands before the records in one of VQA's or CLEVR's files. Other sources have no such header."""
    if not path.name.lower().endswith((".json", ".json.gz")):
        return {}
    if layout.questions or (layout.scenes and not json_shape(path).is_lines):
        return json_header(path, "questions")
    return {}


def _hub_license(name: str) -> str:
    given = "-".join(name.lower().split())
    known = _LICENSES.split()
    if given not in known:
        nearest = [one for one in known if one.startswith(given)] or get_close_matches(given, known)
        hint = f"Did you mean {' or '.join(nearest[:4])}? " if nearest else ""
        raise KddaugError(f"--license takes a Hub id, not {name!r}. {hint}For a licence that it lacks, give `other`.")
    return given

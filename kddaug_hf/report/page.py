"""The report: one HTML page that needs no other file and no network."""

import base64
import hashlib
from importlib.resources import files

from kddaug_hf.corpus.manifest import audit_rows, augmented_configs, is_outdated
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.report.gallery import gallery
from kddaug_hf.report.summaries import answer_counts, distributions
from kddaug_hf.report.templates import TEMPLATES

REPORT = "report.html"
SIGNATURE = '<meta name="generator" content="kddaug-hf">'


def render_report(corpus: Corpus) -> str:
    """The page for every augmented config of `corpus` that fits its training split, newest first."""
    before = answer_counts(corpus, ORIGINAL) if corpus.has_training_rows else {}
    sections = [
        {
            **corpus.configs[name],
            "name": name,
            "audit_rows": audit_rows(corpus.configs[name]["audit"]),
            "distributions": distributions(before, answer_counts(corpus, name)),
            "gallery": gallery(corpus, name),
        }
        for name in reversed(augmented_configs(corpus.configs))
        if not is_outdated(corpus.configs, name)
    ]
    script = files("kddaug_hf.report").joinpath("assets/filter.js").read_text(encoding="utf-8")
    return TEMPLATES.get_template("page.html.jinja").render(
        sections=sections,
        original_rows=sum(counts.total() for counts in before.values()),
        signature=SIGNATURE,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )

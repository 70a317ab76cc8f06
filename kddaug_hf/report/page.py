"""The report: one HTML page that needs no other file and no network."""

from kddaug_hf.corpus.manifest import augmented_configs, is_outdated
from kddaug_hf.corpus.schema import ORIGINAL
from kddaug_hf.corpus.store import Corpus
from kddaug_hf.report.gallery import dropped_pictures, gallery
from kddaug_hf.report.opening import opening_sentences
from kddaug_hf.report.summaries import answer_counts, audit_table, distributions
from kddaug_hf.report.templates import render_page
from kddaug_hf.reviews.precision import review_sentence

REPORT = "report.html"
SIGNATURE = '<meta name="generator" content="kddaug-hf">'


def render_report(corpus: Corpus) -> str:
    """The page for every augmented config of `corpus` that fits its training split, newest first."""
    before = answer_counts(corpus, ORIGINAL) if corpus.has_training_rows else {}
    original_rows = sum(counts.total() for counts in before.values())
    sections = []
    for name in reversed(augmented_configs(corpus.configs)):
        if is_outdated(corpus.configs, name):
            continue
        record = corpus.configs[name]
        pictures = len(corpus.table(name, columns=["image_id"])[0].unique())
        shown = {
            "name": name,
            "opening": opening_sentences(name, record, original_rows, pictures),
            "review_sentence": review_sentence(record.get("review")),
            "audit_table": audit_table(record["audit"]) if record["audit"] else None,
            "distributions": distributions(before, answer_counts(corpus, name)),
            "gallery": gallery(corpus, name),
            "dropped_pictures": dropped_pictures(corpus, record["steps"]),
        }
        sections.append(record | shown)
    return render_page("page.html.jinja", "filter.js", sections=sections, signature=SIGNATURE)

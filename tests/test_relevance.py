import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.plain.pairs import most_relevant
from kddaug_hf import Corpus, KddaugError, push
from kddaug_hf.corpus.pictures import PictureStore
from kddaug_hf.corpus.schema import schema_of
from kddaug_hf.digests import hashes
from kddaug_hf.models.clip import Clip
from kddaug_hf.transforms import Compose, Relevance, select_every_question
from kddaug_hf.transforms.rank import statement
from kddaug_hf.transforms.relevance import top_cut
from sources import fitted, objects_table, relabel
from strategies import rows_about, scenes_of


def vectors(texts):
    """Few distinct ones, so that there are ties."""
    angles = (hashes(texts) % 7).astype(np.float32)
    return np.stack([np.cos(angles), np.sin(angles)], 1)


@settings(max_examples=150)
@given(rows_about(range(1, 6)), scenes_of(range(1, 8)), st.booleans(), st.floats(0.01, 1), st.integers(1, 4))
def test_the_filter_keeps_exactly_what_a_sort_of_all_pairs_keeps(rows, scenes, swap, keep, batch_size):
    (table, rules), names = fitted(rows, scenes), [str(image) for image in scenes]
    embeddings = pa.table({"image_id": names, "values": vectors(names).tolist()}, schema_of("embeddings"))
    questions, images = select_every_question(table, rules)[0], pa.table({"image_id": rules.detections.images})
    every = Compose(questions, table, rules, swap)(images).to_pylist()
    expected = most_relevant(every, lambda image: vectors([image])[0], lambda text: vectors([text])[0], keep)

    compose, images = (
        Compose(questions, table, rules, swap, relevance=Relevance(embeddings, vectors), keep=keep),
        objects_table(scenes),
    )
    kept = [p for i in range(0, len(images), batch_size) for p in compose(images.slice(i, batch_size)).to_pylist()]
    assert {p["question_id"]: p["relevance"] for p in kept} == pytest.approx(
        {p["question_id"]: p["relevance"] for p in expected}
    )
    assert compose.count() == len(every)


@given(st.lists(st.tuples(st.floats(-1, 1, width=32), st.integers(0, 5)), min_size=1), st.floats(0.01, 1))
def test_the_cut_is_that_of_a_sort(cells, share):
    scores, counts = np.array([c[0] for c in cells], np.float32), np.array([c[1] for c in cells])
    top = np.sort(np.repeat(scores, counts))[::-1][: round(share * counts.sum())]
    expected = (top[-1], (top == top[-1]).sum()) if len(top) else (np.inf, 0)
    assert top_cut(lambda: [(scores[:1], counts[:1]), (scores[1:], counts[1:])], share) == expected


@pytest.mark.parametrize("kind", ["clip", "siglip"])
def test_extra_keeps_a_tenth_by_its_models_scores_before_labelling(corpus, tiny, kind):
    everything = relabel(corpus, recipe="extra", keep=1, name="all-pairs")["rows"]
    summary = relabel(corpus, recipe="extra", clip=tiny(kind))
    assert summary["rows"] == summary["steps"][-2]["rows_in"] == round(everything / 10)
    first, clip = Corpus(corpus).table("extra").to_pylist()[0], Clip(str(tiny(kind)), "fp32")
    picture = clip.pictures([PictureStore(Corpus(corpus))[first["image_id"]]])[0]
    assert first["relevance"] == pytest.approx(picture @ clip.texts([f"a photo of a {first['nouns'][0]}"])[0], abs=1e-5)


def test_embeddings_serve_without_the_pictures(corpus, default_models, tiny, tmp_path):
    relabel(corpus, keep=0.3)
    push(corpus, "lab/embedded", "v1", without="images")
    options = {"teacher": corpus / "teacher", "keep": 0.3, "out": tmp_path / "copy"}
    relabel("lab/embedded@v1", **options)
    assert Corpus(tmp_path / "copy").table("basic") == Corpus(corpus).table("basic")
    with pytest.raises(KddaugError, match="needs the pictures"):
        relabel("lab/embedded@v1", clip=tiny("siglip"), **options)


def test_the_filter_and_the_rank_reach_paraphrases_too(corpus, default_models, sentence_model):
    options = {"paraphrases": 3, "paraphrase_model": sentence_model, "paraphrase_threshold": 0.5}
    steps = {step["name"]: step for step in relabel(corpus, keep=0.1, **options)["steps"]}
    assert steps["filter paraphrases"]["rows_out"] == round(steps["paraphrases"]["rows_out"] / 10) > 0

    options |= {"teacher": (), "rules_only": True}
    answered = relabel(corpus, **options)["rows"]
    assert relabel(corpus, keep_initial=0.25, **options)["rows"] == round(answered / 4)
    with pytest.raises(KddaugError, match="No new row"):
        relabel(corpus, keep_initial=0, **options)


def test_extra_draws_as_few_yes_no_questions_as_basic(corpus):
    assert relabel(corpus, recipe="extra", keep=1)["counts"]["yes/no"] == relabel(corpus)["counts"]["yes/no"]


def test_statements_are_the_papers():
    assert statement("How many umbrellas are there?", "how many", "number", "umbrella", "2") == "2 umbrellas are there"
    assert statement("What color is the big car?", "what color is the", "color", "car", "red") == "big red car"
    assert statement("What sits on the table?", "what", "what", "table", "cat") == "cat sits on the table"

import numpy as np
import pyarrow as pa
import pytest

from kddaug_hf import Corpus, augment
from kddaug_hf.corpus.schema import row_table
from kddaug_hf.transforms import Calibrate
from sources import BASIC, relabel


def labelled(confidence, answer="red", source="teacher", method="other"):
    columns = {"answer": answer, "answer_type": "other", "label_source": source, "method": method}
    same = {name: [value] * len(confidence) for name, value in columns.items()}
    return row_table({"confidence": pa.array(confidence, pa.float32()), **same})


def test_an_overconfident_teachers_scores_become_its_accuracy_in_every_band():
    random = np.random.default_rng(0)
    scores = random.uniform(0.05, 0.99, 4000)
    right = random.random(4000) < scores**3
    calibrate = Calibrate(labelled(scores[:1000]), right[:1000].astype(float))
    confidence = calibrate(labelled(scores[1000:]))["confidence"].to_numpy()
    for band in range(4):
        chosen = (confidence * 4).astype(int) == band
        assert confidence[chosen].mean() == pytest.approx(right[1000:][chosen].mean(), abs=0.07)
    assert abs(scores[1000:].mean() - right[1000:].mean()) > 0.2


def test_a_rule_gets_its_own_accuracy():
    audited = pa.concat_tables(labelled([1] * 100, source="rule", method=method) for method in ("number", "color"))
    right = np.concatenate([np.arange(100) < 31, np.arange(100) < 90]).astype(float)
    confidence = Calibrate(audited, right)(audited)["confidence"].to_pylist()
    assert (confidence[0], confidence[-1]) == pytest.approx((0.31, 0.9), abs=0.01)


def test_stored_rows_have_their_rules_audited_accuracy(corpus):
    summary = augment(corpus, rules_only=True, **BASIC)
    assert summary["audit"]["low"] < summary["audit"]["accuracy"] < summary["audit"]["high"]
    for row in Corpus(corpus).table("basic").to_pylist():
        assert 100 * row["confidence"] == pytest.approx(summary["audit"]["by_method"][row["method"]]["rule"], abs=1)
        assert row["confidence"] < 1 == row["scores"][0]


def test_an_untuned_teacher_is_audited_on_every_row(corpus, tiny):
    assert augment(corpus, teacher=tiny("vilt"), max_rows=400, **BASIC)["audit"]["rows"] == 320


def test_no_answer_is_added_that_the_data_never_has_and_a_method_can_be_skipped(corpus):
    counts = relabel(corpus, recipe="balanced", skip_method=["color"])["counts"]
    assert "number" in counts and "color" not in counts
    assert set(Corpus(corpus).table("balanced")["answer"].to_pylist()) <= set(
        Corpus(corpus).table()["answer"].to_pylist()
    )

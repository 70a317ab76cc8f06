import json
import sys

import pytest
from forked import run_forked
from hypothesis import given, settings
from hypothesis import strategies as st

from kddaug_hf import KddaugError
from kddaug_hf.nesting import JsonNesting, load_json, load_yaml

TRICKY = st.text('[]{}"\\a', max_size=6)
VALUES = st.recursive(TRICKY, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TRICKY, inner, max_size=3))


@settings(max_examples=60)
@given(st.lists(VALUES, max_size=4), st.integers(1, 7))
def test_brackets_in_text_are_no_nesting_wherever_a_chunk_ends(values, size):
    text, nesting = json.dumps(values).encode(), JsonNesting("file")
    for start in range(0, len(text), size):
        nesting.check(text[start : start + size])
    assert nesting.members == sum(not isinstance(value, str) for value in values)


@pytest.mark.parametrize("load", [load_json, load_yaml])
def test_64_levels_load_and_65_are_refused(load):
    assert str(load("[" * 64 + "]" * 64, "file")) == "[" * 64 + "]" * 64
    with pytest.raises(KddaugError, match="file nests lists or objects more than 64 levels"):
        load("[" * 65 + "]" * 65, "file")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(40)), "100,000 values"),
        ("a0: &a0 x\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}]\n" for i in range(99)), "64 levels"),
        ("a: &a [*a]", "64 levels"),
        ("a: 1\nb: a\na: 2", "sets `a` more than once"),
        ("a: [", "not valid YAML"),
    ],
)
def test_yaml_that_would_unfold_without_bound_or_is_faulty_is_refused(text, cause):
    with pytest.raises(KddaugError, match=cause):
        load_yaml(text, "file")


def test_yaml_stays_text_unless_types_are_asked_for():
    text = "a: &x [no, 7]\nb: *x"
    assert load_yaml(text, "file") == {"a": ["no", "7"], "b": ["no", "7"]}
    assert load_yaml(text, "file", typed=True)["b"] == [False, 7]


CAPPED = """
import resource, sys
from pathlib import Path
from kddaug_hf import KddaugError, import_corpus
from kddaug_hf.nesting import load_yaml
used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 500_000_000,) * 2)
for path in sorted(Path(sys.argv[1]).iterdir()):
    try:
        load_yaml(path.read_text(), path) if path.suffix == ".yaml" else import_corpus(path, sys.argv[2])
    except KddaugError as error:
        print(path.name, "more than 64 levels" in str(error))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limits")
def test_200_kb_of_nesting_is_refused_under_a_memory_cap(tmp_path):
    deep = "[" * 100_000 + "]" * 100_000
    row = '{"image": "a", "image_id": "a", "question_id": 1, "question": "Why?", "note": 0}'
    late = [row] * 2000 + [row.replace("0", deep)]
    files = {
        "lists.json": deep,
        "objects.json": '{"a":' * 40_000 + "1" + "}" * 40_000,
        "late.json": f"[{','.join(late)}]",
        "late.jsonl": "\n".join(late),
        "vqa/questions.json": f'{{"questions": [{",".join(late)}]}}',
        "lists.yaml": deep,
    }
    (tmp_path / "in/vqa").mkdir(parents=True)
    for name, text in files.items():
        (tmp_path / "in" / name).write_text(text)
    lines = run_forked("-c", CAPPED, tmp_path / "in", tmp_path / "corpus").splitlines()
    assert lines == sorted(f"{name.partition('/')[0]} True" for name in files)

import json

import pytest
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

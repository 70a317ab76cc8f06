"""Random rows and scenes over a handful of nouns, so that they often match."""

from hypothesis import strategies as st

from kddaug_hf.text.inflection import plural
from sources import ATTRIBUTES, row

NOUNS = ["dog", "cat", "table"]
_WORDINGS = {
    "What color is the {one}?": ["red", "blue"],
    "What color are the {many}?": ["red", "blue"],
    "How many {many} are there?": ["1", "2", "Two"],
    "how many {many}  are there": ["1"],
    "Is the {one} near the {other}?": ["yes", "no"],
    "What sits by the {one}?": NOUNS,
    "Why is the {one} here?": ["lunch"],
}


@st.composite
def _row(draw, images):
    wording, one, other = (draw(st.sampled_from(options)) for options in (list(_WORDINGS), NOUNS, NOUNS))
    nouns = list(dict.fromkeys([one, other] if "other" in wording else [one]))
    question = wording.format(one=one, many=plural(one), other=other)
    return row(draw(st.sampled_from(images)), question, draw(st.sampled_from(_WORDINGS[wording])), nouns)


def rows_about(images, least=1):
    return st.lists(_row(list(images)), min_size=least, max_size=20, unique_by=lambda r: r["question_id"])


def scenes_of(images, least=0):
    box = st.tuples(*map(st.sampled_from, (NOUNS, [0.9, 0.95, 0.8], ATTRIBUTES, [0.9, 0.4])))
    return st.fixed_dictionaries({image: st.lists(box, min_size=least, max_size=5) for image in images})

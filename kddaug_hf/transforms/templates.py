"""Making questions, programs and answers from scenes."""

from collections.abc import Iterable
from itertools import chain
from random import Random
from typing import Any

import numpy as np
import pyarrow as pa

from kddaug_hf.arrays import Numbering
from kddaug_hf.corpus.schema import PER_IMAGE, ROW_SCHEMA, with_columns
from kddaug_hf.digests import digest
from kddaug_hf.scenes.executor import execute
from kddaug_hf.scenes.families import NAME, Families
from kddaug_hf.scenes.programs import Node
from kddaug_hf.scenes.scene import Scene
from kddaug_hf.scenes.templates import SceneQuestions
from kddaug_hf.scenes.wording import Question, Things, program_of, text_of
from kddaug_hf.settings.augmenting import TemplateSettings
from kddaug_hf.text.answers import answer_type
from kddaug_hf.text.lexicon import kin
from kddaug_hf.text.person_grammar import Reading, read_question
from kddaug_hf.text.questions import question_key
from kddaug_hf.transforms.base import Transform
from kddaug_hf.transforms.pair_ids import pair_ids
from kddaug_hf.transforms.selection import SENSITIVE


class Templates(Transform):
    """Maps rows of the `scenes` config to template questions. `options` are `TemplateSettings`.

    Each answer is found twice, by its template and by running its program, and the two must agree.
    `asked` are the (image, question) that exist already.
    """

    reads = PER_IMAGE["scenes"]
    version = 2

    def __init__(self, families: Families, asked: Iterable[tuple[str, str]] = (), **options: Any) -> None:
        self._families, self._settings = families, TemplateSettings(**options)
        self._asked = {(image, question_key(question)) for image, question in asked}
        super().__init__(digest(families, sorted(self._asked), self._settings))

    def _questions(self, image: str, scene: Scene) -> Iterable[tuple[Question, str]]:
        settings = self._settings
        ask = SceneQuestions(scene, self._families, Random(f"{settings.seed} {image}"))
        return chain(
            ask.attributes(settings.description_length),
            ask.existence(),
            ask.counting(settings.counting),
            ask.relations(settings.relations),
            ask.same_attribute(settings.same_attribute),
        )

    def apply(self, rows: pa.Table) -> pa.Table:
        # Scenes share most of their questions, so each distinct one is worded once.
        known: dict[Question, tuple[int, str, str, list[Node], bool]] = {}
        owners, numbers, answers = [], [], []
        columns = ["image_id", "objects", *["relationships"] * bool(self._settings.relations)]
        for owner, row in enumerate(rows.select(columns).to_pylist()):
            image, scene, taken = row["image_id"], Scene.of(row), set()
            for question, answer in self._questions(image, scene):
                if question not in known:
                    text = text_of(question, self._families)
                    barred = not self._settings.allow_sensitive and _is_sensitive(question, text)
                    known[question] = len(known), text, question_key(text), program_of(question), barred
                number, text, key, program, barred = known[question]
                if barred or key in taken or (image, key) in self._asked:
                    self.tally.dropped[SENSITIVE if barred else "already asked of the image"] += 1
                    continue
                if (executed := execute(program, scene)) != answer:
                    raise RuntimeError(
                        f"Image {image}, {text!r}: its template gives {answer}, and its program {executed}."
                    )
                taken.add(key)
                owners.append(owner)
                numbers.append(number)
                answers.append(answer)

        distinct = [
            {
                "question": text,
                "question_type": asked.root,
                "method": _method(asked),
                "program": [n._asdict() for n in program],
            }
            for asked, (_, text, _, program, _) in known.items()
        ]
        made = pa.Table.from_pylist(distinct, ROW_SCHEMA).take(np.array(numbers, np.int64))
        codes = (spelt := Numbering())(pa.array(answers, pa.string()))
        labels = [
            {
                "answer": a,
                "answer_type": answer_type(a),
                "labels": [a],
                "scores": [1.0],
                "confidence": 1.0,
                "label_source": "rule",
            }
            for a in spelt.values
        ]
        labelled = pa.Table.from_pylist(labels, ROW_SCHEMA).take(codes)
        columns = ["answer", "answer_type", "labels", "scores", "confidence", "label_source"]
        answered = {name: labelled[name] for name in columns}
        made = with_columns(made, image_id=rows["image_id"].take(np.array(owners, np.int64)), **answered)
        return with_columns(made, question_id=pair_ids(made))


def _is_sensitive(question: Question, text: str) -> bool:
    """Templates say what they mean in plain words, so no model is needed to tell."""
    return read_question(text) in (Reading.SENSITIVE, Reading.SUSPECT) or _describes_a_body(question)


def _describes_a_body(question: Question) -> bool:
    """Whether it names a person's colour or size, or asks for it."""
    descriptions = [
        dict(d) for things in question[1:] if isinstance(things, Things) for d in (things.description, things.anchor)
    ]
    return any(
        kin(named.get(NAME, "")) == "person"
        and not {"color", "size"}.isdisjoint([*named, question.root.partition("_")[2]])
        for named in descriptions
    )


def _method(question: Question) -> str:
    if question.root == "exist":
        return "exist"
    return "number" if question.root == "count" else "query" if question.others is None else "yes/no"

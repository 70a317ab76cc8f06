"""Where CSS may look for a row's critical word and regions."""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import torch
from torch import Tensor

from kddaug_hf.arrays import factorize
from kddaug_hf.settings.training import FitSettings
from kddaug_hf.students.updn.word_vectors import word_vectors
from kddaug_hf.text.lexicon import Lexicon
from kddaug_hf.text.questions import prefix_length, words

_MOST_NOUNS = 8


class Hints:
    """A region's hint is the best similarity between its name and the nouns of the question and the answer."""

    def __init__(self, rows: pa.Table, objects: Iterable[pa.Table], lexicon: Lexicon, settings: FitSettings) -> None:
        """`rows` have `nouns`; `objects` have `image_id` and `names`."""
        questions = zip(rows["question"].to_pylist(), rows["question_type"].to_pylist(), strict=True)
        self.prefix_lengths = torch.tensor([prefix_length(words(question), kind) for question, kind in questions])
        self._image, images = factorize(rows["image_id"])
        names: dict[str, list[str]] = {image: [] for image in images}
        for table in objects:
            for image, found in zip(table["image_id"].to_pylist(), table["names"].to_pylist(), strict=True):
                if image in names:
                    names[image] = [lexicon.noun(name or "") for name in found]
        nouns = [
            [*row["nouns"][: _MOST_NOUNS - 1], lexicon.noun(row["answer"]) if row["answer_type"] == "other" else ""]
            for row in rows.select(["nouns", "answer", "answer_type"]).to_pylist()
        ]
        (self._nouns, noun_texts), (self._names, name_texts) = _padded(nouns), _padded(list(names.values()))

        phrases = [words(text) for text in (*noun_texts, *name_texts)]
        known = sorted({word for phrase in phrases for word in phrase} | {"thing"})
        vector = dict(zip(known, word_vectors(known, settings.word_vectors, settings.seed), strict=True))
        summed = np.stack([sum((vector[word] for word in phrase), 0 * vector["thing"]) for phrase in phrases])
        unit = torch.nn.functional.normalize(torch.from_numpy(summed), dim=1)
        self._similarity = unit[: len(noun_texts)] @ unit[len(noun_texts) :].T
        self.known = len(name_texts) > 1
        self._similarity[0] = self._similarity[:, 0] = -1

    def regions(self, rows: np.ndarray, width: int) -> Tensor:
        """The hints of these rows: (rows, width)."""
        names = self._names[self._image[rows]]
        hints = self._similarity[self._nouns[rows][:, :, None], names[:, None, :]].amax(1)
        return torch.nn.functional.pad(hints, (0, width - hints.shape[1]), value=-1)


def _padded(lists: list[list[str]]) -> tuple[Tensor, list[str]]:
    """The lists as rows of indices into their distinct texts. Index 0 is the empty text, which pads them."""
    numbers, table = {"": 0}, np.zeros((len(lists), max(1, *map(len, lists))), np.int32)
    for row, texts in zip(table, lists, strict=True):
        row[: len(texts)] = [numbers.setdefault(text, len(numbers)) for text in texts]
    return torch.from_numpy(table), list(numbers)

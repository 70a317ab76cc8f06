"""The teacher that is fitted to a corpus: a tuned BLIP and the neighbours, mixed."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import pyarrow as pa

from kddaug_hf.errors import KddaugError
from kddaug_hf.models.answering import MOST_CANDIDATES, Pictures
from kddaug_hf.models.blip import BlipNetwork
from kddaug_hf.models.prompts import asked_rows
from kddaug_hf.students.pretrained.student import PretrainedStudent
from kddaug_hf.teachers.base import Candidate
from kddaug_hf.teachers.neighbours import Neighbours, SeenPairs
from kddaug_hf.text.answers import normalize

Probabilities = Mapping[str, float]

_LEAST_PROBABILITY = 0.05  # For any answer but the first. A student pays for each answer's tokens in every epoch.


class FittedAnswerer:
    """The neighbours' probabilities count for `neighbour_weight`, and those of the `tuned` model for the rest."""

    def __init__(self, tuned: PretrainedStudent, neighbours: Neighbours, neighbour_weight: float) -> None:
        self._tuned = tuned
        self._neighbours = neighbours
        self._neighbour_weight = neighbour_weight

    def answer(self, pictures: Pictures, pairs: pa.Table) -> list[list[Candidate]]:
        by_neighbours = self._neighbours(see_untuned(self._tuned, pictures, pairs, self._neighbours.answers))
        by_model = [dict(candidates) for candidates in self._tuned.answerer.answer(pictures, pairs)]
        return mix(by_model, among_choices(by_neighbours, pairs), self._neighbour_weight)


def see_untuned(tuned: PretrainedStudent, pictures: Pictures, pairs: pa.Table, answers: list[str]) -> SeenPairs:
    """The pairs for the neighbours. A tuned model's vectors would hold the answers that it learnt by heart."""
    if not isinstance(tuned.answerer, BlipNetwork):
        raise KddaugError("Only a BLIP model can be fitted as a teacher. Tune another with `kddaug train`.")
    with tuned.without_adapter():
        vectors, first_tokens = tuned.answerer.see_pairs(pictures, pairs, answers)
    return SeenPairs(pairs["question"].to_pylist(), vectors.numpy(), first_tokens.numpy())


def among_choices(answers: Sequence[Probabilities], pairs: pa.Table) -> list[Probabilities]:
    """Neighbours may have had other choices; only a pair's own can be its answer."""
    kept = []
    for probabilities, pair in zip(answers, asked_rows(pairs), strict=True):
        allowed = {normalize(choice) for choice in pair.get("choices") or ()}
        if allowed:
            probabilities = {answer: value for answer, value in probabilities.items() if normalize(answer) in allowed}
        kept.append(probabilities)
    return kept


def mix(
    by_model: Sequence[Probabilities], by_neighbours: Sequence[Probabilities], neighbour_weight: float
) -> list[list[Candidate]]:
    """Each pair's likeliest answers. They are spelt as the neighbours spell them, which is as people did."""
    mixed = []
    for model, neighbours in zip(by_model, by_neighbours, strict=True):
        spellings = {normalize(answer): answer for answer in [*model, *neighbours]}
        totals = _weighted_sum((model, 1 - neighbour_weight), (neighbours, neighbour_weight))
        best = sorted(totals, key=lambda form: -totals[form])[:MOST_CANDIDATES]
        best = best[:1] + [form for form in best[1:] if totals[form] >= _LEAST_PROBABILITY]
        mixed.append([Candidate(spellings[form], totals[form]) for form in best if totals[form] > 0])
    return mixed


def best_neighbour_weight(
    by_model: Sequence[Probabilities], by_neighbours: Sequence[Probabilities], truths: Sequence[Probabilities]
) -> float:
    """The weight whose mix has the least squared error. Few rows settle that far better than the best accuracy."""
    # As if one more row favoured an even mix, so that no rows give that.
    gain = 0.5
    distance = 1.0
    for model, neighbours, truth in zip(by_model, by_neighbours, truths, strict=True):
        change = _weighted_sum((neighbours, 1), (model, -1))
        needed = _weighted_sum((truth, 1), (model, -1))
        gain += sum(value * needed[form] for form, value in change.items())
        distance += sum(value**2 for value in change.values())
    return round(min(1, max(0, gain / distance)), 2)


def _weighted_sum(*parts: tuple[Probabilities, float]) -> dict[str, float]:
    """By each answer's normal form. A form that is in no part has 0."""
    totals: dict[str, float] = defaultdict(float)
    for probabilities, weight in parts:
        for answer, probability in probabilities.items():
            totals[normalize(answer)] += weight * probability
    return totals

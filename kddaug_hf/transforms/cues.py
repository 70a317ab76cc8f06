"""Objects that give a question's answer away: a zebra for "what animal", a racket for "what sport"."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from kddaug_hf.text.answers import normalize
from kddaug_hf.transforms.detections import Detections

_FEWEST_ROWS, _PURITY, _LIFT = 3, 0.7, 3


class Cues:
    """Learnt from the (topic, image, answer) of human rows.

    An object is a topic's member if people answered with its name twice, and mostly did where it is shown. It is a
    cue if it nearly always comes with one answer, and is far commoner in those images than in others.
    """

    def __init__(self, answered: Iterable[tuple[str, str, str]], detections: Detections) -> None:
        self._detections, spelling = detections, dict[str, str]()
        seen: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        totals = Counter[tuple[str, str]]()
        for topic, image, answer in answered:
            form = detections.lexicon.noun(normalize(answer))
            spelling.setdefault(form, answer)
            totals[topic, form] += 1
            for noun in detections[image]:
                seen[topic, noun][form] += 1
        shown = Counter(noun for image in detections.images for noun in detections[image])
        self._answers: dict[str, dict[str, str]] = defaultdict(dict)
        self.members: dict[str, set[str]] = defaultdict(set)
        for (topic, noun), answers in seen.items():
            ((best, count),) = answers.most_common(1)
            telling = count / totals[topic, best] >= _LIFT * shown[noun] / len(detections.images)
            if 2 * answers[noun] >= max(4, answers.total()) and noun != topic:
                self._answers[noun][topic] = spelling[noun]
                self.members[topic].add(noun)
            elif count >= _FEWEST_ROWS and count >= _PURITY * answers.total() and telling and best not in shown:
                self._answers[noun][topic] = spelling[best]
        self.topics: dict[str, set[str]] = defaultdict(set)
        for topic, answer in (item for answers in self._answers.values() for item in answers.items()):
            self.topics[topic].add(detections.lexicon.noun(normalize(answer)))

    def topic_with(self, answer: str, verb: str | None) -> str | None:
        """The topic `verb` or else the widest one, if `answer` is one of several that it has."""
        having = [topic for topic, answers in self.topics.items() if answer in answers and len(answers) > 1]
        if verb and verb in having:
            return verb
        nouns = [topic for topic in having if verb == "playing" or not (verb or topic.split()[0].endswith("ing"))]
        return max(nouns, key=lambda topic: (len(self.topics[topic]), topic), default=None)

    def __getitem__(self, image: str) -> dict[str, set[str]]:
        """For each topic, the answers that the image's objects suggest."""
        found = defaultdict(set)
        for noun in self._detections[image]:
            for topic, answer in self._answers.get(noun, {}).items():
                found[topic].add(answer)
        return found

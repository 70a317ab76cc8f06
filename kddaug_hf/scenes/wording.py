"""A template question, as English and as a program."""

from typing import NamedTuple

from kddaug_hf.scenes.families import Description, Families
from kddaug_hf.scenes.programs import Node
from kddaug_hf.text.inflection import is_mass, with_article

_RELATIONS = {"left": "left of", "right": "right of", "front": "in front of"}


class Things(NamedTuple):
    """The objects that fit `description`. With `link`, only those related to the one object that fits `anchor`.

    A link is a relation, such as `left`, or `same_` and a family.
    """

    description: Description
    link: str = ""
    anchor: Description = ()


class Question(NamedTuple):
    """`root` is the program's last function. One that compares has `others` too."""

    root: str
    things: Things
    others: Things | None = None


def program_of(question: Question) -> list[Node]:
    program: list[Node] = []

    def add(function: str, *values: str) -> int:
        program.append(Node(function, (len(program) - 1,), values))
        return len(program) - 1

    def narrow(description: Description) -> None:
        for family, value in description:
            add(f"filter_{family}", value)

    def select(things: Things, then: str) -> int:
        program.append(Node("scene"))
        if things.link:
            narrow(things.anchor)
            add("unique")
            add(things.link) if things.link.startswith("same_") else add("relate", things.link)
        narrow(things.description)
        if then.startswith("query_"):
            add("unique")
        return add(then)

    if question.others is None:
        select(question.things, question.root)
    else:
        counts = question.root in ("equal_integer", "less_than", "greater_than")
        then = "count" if counts else question.root.replace("equal_", "query_", 1)
        program.append(Node(question.root, (select(question.things, then), select(question.others, then))))
    return program


def text_of(question: Question, families: Families) -> str:
    root, things, others = question
    kind, _, family = root.replace("_", " ").partition(" ")

    def phrase(these: Things, many: bool = False) -> str:
        return families.phrase(these.description, many)

    def link(many: bool) -> str:
        """Such as " left of the cube"."""
        anchor = f"the {families.phrase(things.anchor)}"
        if things.link.startswith("same_"):
            return f" that {'have' if many else 'has'} the same {things.link[5:].replace('_', ' ')} as {anchor}"
        return f" {_RELATIONS.get(things.link, things.link)} {anchor}" if things.link else ""

    other = "other " * things.link.startswith("same_")
    if others is None:
        plural = families.is_plural(things.description)
        if kind == "query":
            return f"What {family} {'are' if plural else 'is'} the {other}{phrase(things)}{link(plural)}?"
        if root == "count":
            return f"How many {other}{phrase(things, True)} are there{link(True)}?"
        if plural:
            return f"Are there any {other}{phrase(things)}{link(True)}?"
        if is_mass(phrase(things).split()[-1]):
            one = f"any {phrase(things)}"
        elif other:
            one = f"another {phrase(things)}"
        else:
            one = with_article(phrase(things))
        return f"Is there {one}{link(False)}?"
    if root == "equal_integer":
        return f"Are there as many {phrase(things, True)} as {phrase(others, True)}?"
    if kind == "equal":
        return f"Does the {phrase(things)} have the same {family} as the {phrase(others)}?"
    return f"Are there {'fewer' if kind == 'less' else 'more'} {phrase(things, True)} than {phrase(others, True)}?"

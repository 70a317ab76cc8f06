"""A comparison's means and spreads, as a table and a plot."""

from statistics import mean, stdev
from typing import Any

from kddaug_hf.accuracy import harmonic_mean
from kddaug_hf.report.templates import TEMPLATES
from kddaug_hf.text.answers import ANSWER_TYPES

SIDES = {"in_domain": "In domain", "out_of_distribution": "Out of distribution"}


def summarise(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Means over the `runs` of one student, each of which has the scores of both `SIDES`, or None for one."""
    values = {side: [run[side]["overall"] for run in runs if run[side]] for side in SIDES}
    values["hm"] = [harmonic_mean(*pair) for pair in zip(*values.values(), strict=False)]
    result: dict[str, Any] = {name: _mean(found) for name, found in values.items()}
    result["spread"] = {name: round(stdev(found), 2) if found[1:] else None for name, found in values.items()}
    for group in ("by_answer_type", "by_question_type", "by_length"):
        result[group] = {side: _means([_group(run[side], group) for run in runs if run[side]]) for side in SIDES}
    return result | {"seeds": values}


def _group(scores: dict[str, Any], group: str) -> dict[str, float | None]:
    return {kind: scores[kind] for kind in ANSWER_TYPES} if group == "by_answer_type" else scores.get(group, {})


def _mean(values: list[Any]) -> float | None:
    return round(mean(values), 2) if values and None not in values else None


def _means(groups: list[dict[str, float | None]]) -> dict[str, float | None]:
    return {name: _mean([group[name] for group in groups]) for name in groups[0]} if groups else {}


def _figure(value: float | None, spread: float | None = None) -> str:
    return "-" if value is None else f"{value:.1f}" + ("" if spread is None else f" ± {spread:.1f}")


def _label(student: dict[str, Any]) -> str:
    return ", ".join(
        filter(None, [student.get("share") and f"{100 * student['share']:g}%", student["model"], student["name"]])
    )


def tables(result: dict[str, Any]) -> list[tuple[str, list[str], list[list[str]]]]:
    """The title, headers and cells of the main table, and of those by question type and length if there are any."""
    students = [*result["students"], result["prior"]]
    sides = [side for side in SIDES if students[0][side] is not None]
    headers, rows = ["Student"], [[_label(student)] for student in students]
    for side in sides:
        headers += [SIDES[side], *ANSWER_TYPES]
        for row, student in zip(rows, students, strict=True):
            row += [
                _figure(student[side], student["spread"][side]),
                *map(_figure, student["by_answer_type"][side].values()),
            ]
    if len(sides) == 2:
        headers.append("HM")
        for row, student in zip(rows, students, strict=True):
            row.append(_figure(student["hm"], student["spread"]["hm"]))
    found = [
        (
            "Accuracy in percent"
            + f": mean and standard deviation over {result['seeds']} seeds" * (result["seeds"] > 1),
            headers,
            rows,
        )
    ]
    for group, title in (("by_question_type", "By question type"), ("by_length", "By the length of the program")):
        if kinds := list(students[0][group][sides[0]]):
            cells = [[kind, *(_figure(student[group][sides[0]][kind]) for student in students)] for kind in kinds]
            found.append((title, ["", *map(_label, students)], cells))
    return found


def markdown(result: dict[str, Any]) -> str:
    lines = []
    for title, headers, rows in tables(result):
        lines += [
            f"{title}.",
            "",
            *(f"| {' | '.join(cells)} |" for cells in (headers, ["---"] * len(headers), *rows)),
            "",
        ]
    return "\n".join(lines)


def plot(result: dict[str, Any]) -> str:
    """An SVG with a bar for each student's mean, and a dot for each seed."""
    students = [*result["students"], result["prior"]]
    panels = {name: title for name, title in (SIDES | {"hm": "Harmonic mean"}).items() if students[0][name] is not None}
    return TEMPLATES.get_template("plot.svg.jinja").render(students=students, panels=panels, label=_label)

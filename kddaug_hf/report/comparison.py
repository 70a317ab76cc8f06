"""A comparison's means and spreads, as a table and a plot."""

from statistics import mean, stdev
from typing import Any

from kddaug_hf.accuracy import harmonic_mean
from kddaug_hf.errors import counted
from kddaug_hf.report.templates import TEMPLATES
from kddaug_hf.text.answers import ANSWER_TYPES

SIDES = {"in_domain": "In domain", "out_of_distribution": "Out of distribution"}
_ROW_KINDS = (*ANSWER_TYPES, "rare")
_MEANINGS = {
    "original": "trained on the original rows",
    "control": "the same, but for as many steps as with the new rows",
    "untuned": "the pretrained model, before any training here",
    "teacher": "the model that labels new rows in `augment`",
    "prior": "always gives the question type's likeliest answer, without looking",
}


def summarise(runs: list[dict[str, Any]]) -> dict[str, Any]:
    """Means over the `runs` of one student, each of which has the scores of both `SIDES`, or None for one."""
    values = {side: [run[side]["overall"] for run in runs if run[side]] for side in SIDES}
    values["hm"] = [harmonic_mean(*pair) for pair in zip(*values.values(), strict=False)]
    result: dict[str, Any] = {name: _mean(found) for name, found in values.items()}
    result["spread"] = {name: round(stdev(found), 2) if found[1:] else None for name, found in values.items()}
    for group in ("by_answer_type", "by_question_type", "by_length"):
        result[group] = {side: _means([_group(run[side], group) for run in runs if run[side]]) for side in SIDES}
    result["rare"] = {side: result["by_answer_type"][side].get("rare") for side in SIDES}
    return result | {"seeds": values}


def _group(scores: dict[str, Any], group: str) -> dict[str, float | None]:
    return {kind: scores[kind] for kind in _ROW_KINDS} if group == "by_answer_type" else scores.get(group, {})


def _mean(values: list[Any]) -> float | None:
    return round(mean(values), 2) if values and None not in values else None


def _means(groups: list[dict[str, float | None]]) -> dict[str, float | None]:
    return {name: _mean([group[name] for group in groups]) for name in groups[0]} if groups else {}


def _figure(value: float | None, spread: float | None = None) -> str:
    return "-" if value is None else f"{value:.1f}" + ("" if spread is None else f" ± {spread:.1f}")


def _gain(student: dict[str, Any]) -> str:
    return "{mean:+.1f} ({low:+.1f} to {high:+.1f})".format(**student["gain"]) if "gain" in student else "-"


def label(student: dict[str, Any]) -> str:
    share = f"{100 * student['share']:g}%" if "share" in student else None
    return ", ".join(filter(None, [share, student["model"], student["name"]]))


def _side_names(result: dict[str, Any]) -> dict[str, str]:
    """A heading for each side that was scored. Within one corpus, nothing says that its test split is shifted."""
    names = {}
    for side, split in result["splits"].items():
        if split and result["settings"]["in_domain"]:
            names[side] = f"{SIDES[side]} ({split})"
        elif split:
            names[side] = split.capitalize()
    return names


def tables(result: dict[str, Any]) -> list[tuple[str, list[str], list[list[str]]]]:
    """The title, headers and cells of the tables by kind of answer, question type and length, then the main one."""
    students = result["students"]
    columns = _side_names(result)
    sides = list(columns)
    if len(sides) == 2:
        columns["hm"] = "HM"
    title = "Accuracy in percent"
    if result["seeds"] > 1:
        title += f": mean and standard deviation over {result['seeds']} seeds"
    cells = [
        [label(student), *(_figure(student[name], student["spread"][name]) for name in columns), _gain(student)]
        for student in students
    ]
    found = []
    for side in sides:
        by_kind = [[label(student), *map(_figure, student["by_answer_type"][side].values())] for student in students]
        found.append((f"{columns[side]} accuracy, by kind of answer", ["Student", *_ROW_KINDS], by_kind))
    main = (title, ["Student", *columns.values(), "Gain (95% interval)"], cells)
    for group, title in (("by_question_type", "By question type"), ("by_length", "By the length of the program")):
        if kinds := list(students[0][group][sides[0]]):
            cells = [[kind, *(_figure(student[group][sides[0]].get(kind)) for student in students)] for kind in kinds]
            found.append((title, ["", *map(label, students)], cells))
    return [*found, main]


def legend(result: dict[str, Any]) -> list[str]:
    """What the main table's rows and columns mean."""
    names = {student["name"] for student in result["students"]}
    lines = [f"{name}: {meaning}" for name, meaning in _MEANINGS.items() if name in names]
    if len(_side_names(result)) == 2:
        lines.append("HM: the harmonic mean of the two accuracies")
    return [*lines, "Gain: points over the better of original and control"]


def closing_lines(result: dict[str, Any]) -> list[str]:
    """What was left out of the scores, and the verdict."""
    lines = [
        f"Left out of every score: {counted(count, result['splits'][side] + ' row')} that a config also has, "
        "or that a model answered."
        for side, count in result["left_out"].items()
        if count
    ]
    return [*lines, result["verdict"]]


def markdown(result: dict[str, Any]) -> str:
    lines = []
    for title, headers, rows in tables(result):
        lines += [
            f"{title}.",
            "",
            *(f"| {' | '.join(cells)} |" for cells in (headers, ["---"] * len(headers), *rows)),
            "",
        ]
    lines += [*(f"- {line}" for line in legend(result)), ""]
    return "\n".join([*lines, *(line + "\n" for line in closing_lines(result))])


def plot(result: dict[str, Any]) -> str:
    """An SVG with a bar for each student's mean, and a dot for each seed."""
    students = result["students"]
    panels = _side_names(result)
    if len(panels) == 2:
        panels["hm"] = "Harmonic mean"
    longest = max(len(label(student)) for student in students)
    return TEMPLATES.get_template("plot.svg.jinja").render(
        students=students, panels=panels, label=label, longest_label=longest
    )

"""Parses the command line, calls one public function, and prints its result."""

import argparse
import json
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from pkgutil import resolve_name
from typing import NamedTuple

import kddaug_hf
from kddaug_hf.cli.options import add_options, read_options
from kddaug_hf.cli.process import report_progress, set_up_process
from kddaug_hf.errors import KddaugError
from kddaug_hf.settings import augmenting, common, importing, reviewing, sharing, training
from kddaug_hf.settings.base import Settings


class Command(NamedTuple):
    """`function` is a name in `kddaug_hf`, `show` one in `cli.show`, and `arguments` map a name to its help.

    The arguments are text, except for the `numbers`. `--help` shows the `usual` settings first.
    """

    summary: str
    function: str
    settings: type[Settings]
    show: str
    arguments: dict[str, str]
    numbers: tuple[str, ...] = ()
    usual: tuple[str, ...] = ()


_CORPUS, _MODEL = "a corpus: a folder or org/name@tag", "a model: one of ours, a pretrained one, or URL#NAME"
_SOURCE = "a folder, a table of questions, or a Hub dataset"
_DATA = f"a corpus, or {_SOURCE}"
COMMANDS = {
    "demo": Command(
        "run a generated sample through everything, with no download",
        "run_demo", augmenting.DemoSettings, "augmenting:show_demo",
        {"out": "a folder for the sample, its corpus and its models"},
    ),
    "import": Command(
        "turn pictures and questions, or a known dataset, into a corpus",
        "import_corpus", importing.ImportSettings, "importing:show_import",
        {"source": _SOURCE, "--out": "the corpus folder to write"},
        usual=("images", "unlabelled", "validation", "license"),
    ),
    "augment": Command(
        "add a config of new, model-labelled rows",
        "augment", augmenting.AugmentSettings, "augmenting:show_augment",
        {"source": _DATA, "[--out]": "the corpus folder to write (default: SOURCE)"},
        usual=("unlabelled", "validation", "teacher", "recipe", "max_rows", "dry_run"),
    ),
    "train": Command(
        "train a student",
        "train", training.TrainSettings, "training:show_train",
        {"corpus": _DATA, "--out": "the model folder to write"},
        usual=("model", "augmented", "epochs"),
    ),
    "evaluate": Command(
        "measure a model's accuracy",
        "evaluate", training.EvaluateSettings, "training:show_scores", {"model": _MODEL, "corpus": _DATA},
    ),
    "predict": Command(
        "ask a student about a picture",
        "predict", training.PredictSettings, "training:show_answer",
        {"model": _MODEL, "image": "a picture file", "question": "the question, in quotes"},
    ),
    "score": Command(
        "measure the accuracy of a predictions file",
        "score", training.ScoreSettings, "training:show_scores",
        {"predictions": "a JSON list of {question_id, answer}", "corpus": f"{_CORPUS}, or a folder of VQA files"},
    ),
    "compare": Command(
        "train students with and without each config, and say whether its rows help",
        "compare", training.CompareSettings, "training:show_comparison",
        {"corpus": _DATA, "[--out]": "a folder for the table and its plot (default: comparison, in the corpus)"},
        usual=("model", "augmented", "seeds", "validation_only"),
    ),
    "subset": Command(
        "make a corpus with a share of the training images",
        "subset", importing.SubsetSettings, "importing:show_import",
        {"corpus": _CORPUS, "--out": "the corpus folder to write", "--images": "the share to keep, such as 0.05"},
        numbers=("--images",),
    ),
    "resplit": Command(
        "make a corpus whose answer priors change between training and test (not the official VQA-CP)",
        "resplit", importing.ResplitSettings, "importing:show_import",
        {"corpus": _CORPUS, "--out": "the corpus folder to write"},
    ),
    "report": Command(
        "write the HTML page that shows the new rows",
        "write_report", common.JoinSettings, "sharing:show_written",
        {"corpus": _CORPUS, "[--out]": "the file to write (default: report.html in the corpus's folder, or here)"},
    ),
    "review": Command(
        "write a page in which to keep, drop or fix new rows, or apply its decisions",
        "review", reviewing.ReviewSettings, "reviewing:show_review",
        {
            "corpus": _CORPUS,
            "[decisions]": "the file that the page saved, or an edited CSV export, to apply",
            "[--out]": "the page to write (default: review.html in the corpus's folder, or here)",
        },
    ),
    "export": Command(
        "write a config in another tool's format",
        "export", sharing.ExportSettings, "sharing:show_written",
        {"corpus": _CORPUS, "config": "original, an augmented config, or several, such as original,balanced",
         "[--out]": "a folder, or one file"},
    ),
    "push": Command(
        "publish a corpus or a model as a version on the Hub",
        "push", sharing.PushSettings, "sharing:show_push",
        {"folder": "a corpus or a model", "repo": "org/name", "--version": "the new version's tag, such as v1.0"},
    ),
}  # fmt: skip


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="kddaug", description=kddaug_hf.__doc__)
    parser.add_argument("--version", action="version", version=f"kddaug-hf {kddaug_hf.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        sub = commands.add_parser(name, help=command.summary, description=command.summary, allow_abbrev=False)
        for argument, text in command.arguments.items():
            if argument.strip("[]")[0].isalpha():
                bare = argument.strip("[]")
                sub.add_argument(bare, metavar=bare.upper(), nargs="?" if argument[0] == "[" else None, help=text)
            else:
                kind = float if argument in command.numbers else str
                sub.add_argument(argument.strip("[]"), required=argument[0] != "[", type=kind, help=text)
        sub.add_argument("--json", action="store_true", help="print the result as one JSON object")
        sub.add_argument(
            "--config", dest="yaml", type=Path, metavar="FILE", help="YAML settings, which options override"
        )
        add_options(sub, command.settings, command.usual)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    arguments = vars(build_parser().parse_args(argv))
    command, as_json, yaml = COMMANDS[arguments.pop("command")], arguments.pop("json"), arguments.pop("yaml")
    is_main_process = os.environ.get("RANK", "0") == "0"
    report_progress(is_main_process)
    set_up_process()
    try:
        options = (read_options(yaml, command.settings) if yaml else {}) | arguments
        result = getattr(kddaug_hf, command.function)(**options)
    except (KddaugError, OSError) as error:
        hint = " Free some space, and run the same command to continue." if "No space left" in str(error) else ""
        print(f"kddaug: error: {error}{hint}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("kddaug: interrupted; run the same command to continue.", file=sys.stderr)
        return 130
    if is_main_process and as_json:
        print(json.dumps(result))
    elif is_main_process:
        resolve_name(f"kddaug_hf.cli.show.{command.show}")(result)
    return 0

"""The command line's parser, with its help and its usage errors."""

import argparse
import difflib
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import kddaug_hf
from kddaug_hf.cli.commands import COMMANDS, Argument, Command
from kddaug_hf.cli.options import add_options
from kddaug_hf.settings.base import flag

_DESCRIPTION = """\
Turn a visual question answering dataset into a larger, less biased one,
and train a model on it."""

_TERMS = """\
terms:
  row      a picture, a question about it, and the answer
  corpus   the folder in which kddaug keeps your data and the new rows
  config   a named set of rows in a corpus: `original` is your own, and
           `balanced` is what `augment` makes by default
  teacher  the model that answers the new rows
  student  the model that is trained on the rows

`kddaug COMMAND --help` gives an example and the options."""


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="kddaug", description=_DESCRIPTION, epilog=_TERMS, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--version", action="version", version=f"kddaug-hf {kddaug_hf.__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", title="commands", required=True)
    for name, command in COMMANDS.items():
        command_parser = commands.add_parser(
            name,
            help=command.summary,
            usage=_usage(name, command),
            description=f"{command.summary[0].upper()}{command.summary[1:]}. For example:\n\n"
            f"  kddaug {name} {command.example}",
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        for argument in command.arguments:
            _add_argument(command_parser, argument)
        command_parser.add_argument("--json", action="store_true", help="print the result as one JSON object")
        command_parser.add_argument(
            "--config", dest="yaml", type=Path, metavar="FILE", help="a YAML file of settings; options override it"
        )
        add_options(command_parser, command.settings, command.usual)
    return parser


def parse_command_line(argv: Sequence[str] | None) -> dict[str, Any]:
    """The `command`'s name, `json`, `yaml`, and the arguments and options given. A mistake exits with status 2."""
    words = sys.argv[1:] if argv is None else argv
    parser = build_parser()
    if not words:
        parser.exit(2, parser.format_help())
    parsed, unknown = parser.parse_known_args(words)
    if unknown:
        parser.exit(2, f"kddaug {parsed.command}: error: {_unknown_message(parsed.command, unknown)}\n")
    return vars(parsed)


def _usage(name: str, command: Command) -> str:
    """The command's arguments only. argparse would list every option, which fills the screen at each mistake."""
    words = ["kddaug", name]
    for argument in command.arguments:
        word = argument.name.removeprefix("--").upper()
        if argument.name.startswith("--"):
            word = f"{argument.name} {word}"
        words.append(word if argument.required else f"[{word}]")
    return " ".join([*words, "[options]"])


def _add_argument(parser: argparse.ArgumentParser, argument: Argument) -> None:
    if argument.name.startswith("--"):
        parser.add_argument(argument.name, required=argument.required, type=argument.type, help=argument.help)
    else:
        count = None if argument.required else "?"
        parser.add_argument(argument.name, metavar=argument.name.upper(), nargs=count, help=argument.help)


def _unknown_message(name: str, unknown: list[str]) -> str:
    options = [word.partition("=")[0] for word in unknown if word.startswith("-")]
    if not options:
        return f"too many arguments: {' '.join(unknown)}. Put quotes around a question or a path that has spaces."
    command = COMMANDS[name]
    known = ["--json", "--config", *map(flag, command.settings.options())]
    known += [argument.name for argument in command.arguments if argument.name.startswith("--")]
    close = difflib.get_close_matches(options[0], known, n=1, cutoff=0.75)
    if close:
        return f"there is no option {options[0]}; did you mean {close[0]}?"
    return f"there is no option {options[0]}; `kddaug {name} --help` lists them all."

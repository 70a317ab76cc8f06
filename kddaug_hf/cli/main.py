"""Parses the command line, calls one public function, and prints its result."""

import json
import os
import sys
from collections.abc import Sequence
from pkgutil import resolve_name

import kddaug_hf
from kddaug_hf.cli.commands import COMMANDS
from kddaug_hf.cli.options import read_options
from kddaug_hf.cli.parser import parse_command_line
from kddaug_hf.cli.process import report_progress, set_up_process
from kddaug_hf.errors import KddaugError


def main(argv: Sequence[str] | None = None) -> int:
    arguments = parse_command_line(argv)
    command = COMMANDS[arguments.pop("command")]
    as_json = arguments.pop("json")
    yaml = arguments.pop("yaml")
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

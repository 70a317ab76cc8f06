"""Command options and YAML files, both made from a settings dataclass."""

import argparse
import difflib
from collections.abc import Collection
from dataclasses import Field
from pathlib import Path
from typing import Any, get_args

from kddaug_hf.errors import KddaugError, first_line
from kddaug_hf.settings.base import Settings, flag
lazy from kddaug_hf.nesting import load_yaml  # It imports NumPy, which --help does not need.

_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _kind(setting: Field[Any]) -> Any:
    """`int` for `int`, `int | None` and `tuple[int, ...]`."""
    return (get_args(setting.type) or (setting.type,))[0]


def add_options(parser: argparse.ArgumentParser, settings: type[Settings], usual: Collection[str] = ()) -> None:
    """Add an option for each setting, in groups, the `usual` ones first. Those not given are left out when parsed."""
    options = settings.options()
    titles = sorted(dict.fromkeys(title for _, title in options.values()), key=lambda title: title == Settings.title)
    groups = {title: parser.add_argument_group(title) for title in titles}
    for setting, title in options.values():
        text, default = setting.metadata["help"], setting.default
        if "recipe" in setting.metadata:
            text = f"{setting.metadata['recipe']}: {text}"
        how: dict[str, Any] = {"type": _kind(setting), "choices": setting.metadata.get("choices")}
        if not how["choices"]:
            how["metavar"] = setting.metadata.get("metavar", "N" if how["type"] is not str else None)
        if how["type"] is bool:
            how = {"action": argparse.BooleanOptionalAction}
            text += "" if default is None else f" (default: {'yes' if default else 'no'})"
        elif isinstance(default, tuple):
            how["action"], text = "append", f"{text}; may be repeated"
        elif default is not None:
            text = f"{text} (default: {default})"
        group = parser if setting.name in usual else groups[title]
        group.add_argument(flag(setting.name), default=argparse.SUPPRESS, help=text, **how)


def read_options(path: Path, settings: type[Settings]) -> dict[str, Any]:
    """The settings in a YAML file. Values are read as typed, then converted as the command line's are."""
    given = load_yaml(path.read_bytes(), path) or {}
    if not isinstance(given, dict):
        raise KddaugError(f"{path} must hold lines such as `seed: 1`.")
    keys = [_name(key) for key in given]
    if twice := [key for key in keys if keys.count(key) > 1]:
        raise KddaugError(f"{path} sets `{twice[0]}` more than once.")
    known = {name: setting for name, (setting, _) in settings.options().items()}
    options = {}
    for key, value in given.items():
        name = _name(key)
        if name not in known:
            close = difflib.get_close_matches(name, known, 1)
            raise KddaugError(
                f"{path}: `{key}` is not a setting of this command"
                + (f"; did you mean `{close[0]}`?" if close else ".")
            )
        if _is_unset(known[name], value):
            continue
        try:
            options[name] = _convert(known[name], value)
        except (ValueError, KeyError) as error:
            raise KddaugError(f"{path}: `{key}` cannot be {value!r} ({first_line(error)}).") from error
    return options


def _is_unset(setting: Field[Any], value: Any) -> bool:
    text = str(value).lower()
    if text == "none":
        return not setting.metadata.get("takes_none")
    return text in ("", "null", "~")


def _name(key: str) -> str:
    return key.strip("-").lower().replace("-", "_").replace(" ", "_")


def _convert(setting: Field[Any], value: Any) -> Any:
    if isinstance(setting.default, tuple) and isinstance(value, list):
        return value
    if not isinstance(value, str):
        raise ValueError("it takes one value")
    return _BOOLEANS[value.lower()] if _kind(setting) is bool else _kind(setting)(value)

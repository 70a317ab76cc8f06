"""Frozen settings classes. They can be composed, and their options stay flat."""

import inspect
import math
from collections.abc import Callable
from dataclasses import Field, dataclass, field, fields
from functools import wraps
from pathlib import Path
from typing import Any, ClassVar, Self

from kddaug_hf.errors import KddaugError
from kddaug_hf.settings.names import public_name

SHARE = {"least": 0, "most": 1}
PublicFunction = Callable[..., dict[str, Any]]


def option(default: Any, text: str, **limits: Any) -> Any:
    """A field with its help `text`, and any of `choices`, `least`, `above`, `most`, `metavar`, `path`, `recipe`.

    An option whose default is a tuple may be repeated. A `path` is recorded without its folders. With a
    `recipe`, the option is for that recipe alone. With `takes_none`, `none` is a value, also in a YAML file.
    """
    return field(default=default, metadata={"help": text, **limits})


def part(kind: type[Settings]) -> Any:
    """A field that holds another settings class. An option that several parts have is given to them all."""
    return field(default_factory=kind, metadata={"part": kind})


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`title` heads, in `--help`, the options that the class itself declares."""

    title: ClassVar[str] = "Other options"

    def __post_init__(self) -> None:
        for setting in fields(self):
            value = getattr(self, setting.name)
            if isinstance(setting.default, tuple):
                items = value if isinstance(value, list | tuple) else [value]
                value = tuple(str(item) if isinstance(item, Path | float | int) else item for item in items)
            elif isinstance(value, Path):
                value = str(value)
            object.__setattr__(self, setting.name, value)
            for item in value if isinstance(value, tuple) else [value]:
                _check(flag(setting.name), item, setting.metadata)

    @classmethod
    def options(cls) -> dict[str, tuple[Field[Any], str]]:
        """Every option of this class and of its parts, with the title of its group."""
        found: dict[str, tuple[Field[Any], str]] = {}
        for setting in fields(cls):
            if "part" in setting.metadata:
                found |= setting.metadata["part"].options()
            else:
                owner = next(kind for kind in cls.__mro__ if setting.name in inspect.get_annotations(kind))
                found[setting.name] = setting, vars(owner).get("title", Settings.title)
        return found

    @classmethod
    def from_options(cls, options: dict[str, Any]) -> Self:
        """The settings that these flat `options` give. Options of other classes are passed over."""
        values = {}
        for setting in fields(cls):
            if "part" in setting.metadata:
                values[setting.name] = setting.metadata["part"].from_options(options)
            elif setting.name in options:
                values[setting.name] = options[setting.name]
        return cls(**values)

    def values(self) -> dict[str, Any]:
        """The value of every option, flat."""
        found: dict[str, Any] = {}
        for setting in fields(self):
            value = getattr(self, setting.name)
            found |= value.values() if "part" in setting.metadata else {setting.name: value}
        return found

    def only(self, kind: type[Settings]) -> dict[str, Any]:
        """The values of the options that `kind` has."""
        values = self.values()
        return {name: values[name] for name in kind.options()}

    def record(self) -> dict[str, Any]:
        """The values to store beside a result, free of local paths."""
        values = self.values()
        for name, (setting, _) in self.options().items():
            if isinstance(values[name], tuple):
                values[name] = [_public(item) for item in values[name]]
            elif values[name] is not None and (setting.metadata.get("path") or isinstance(values[name], type)):
                values[name] = _public(values[name])
        return values


def _public(value: object) -> str:
    """In Python, a class or an object may stand where a model's name does."""
    if isinstance(value, str):
        return public_name(value)
    return value.__name__ if isinstance(value, type) else type(value).__name__


def _check(name: str, value: Any, limits: Any) -> None:
    if not isinstance(value, str | int | float):
        return
    if "choices" in limits and value not in limits["choices"]:
        raise KddaugError(f"{name} must be one of {', '.join(limits['choices'])}, not {value!r}.")
    if isinstance(value, float) and not math.isfinite(value):
        raise KddaugError(f"{name} must be a finite number, not {value}.")
    if "least" in limits and value < limits["least"]:
        raise KddaugError(f"{name} must be at least {limits['least']}, not {value}.")
    if "above" in limits and value <= limits["above"]:
        raise KddaugError(f"{name} must be more than {limits['above']}, not {value}.")
    if "most" in limits and value > limits["most"]:
        raise KddaugError(f"{name} must be at most {limits['most']}, not {value}.")


def command(kind: type[Settings]) -> Callable[[PublicFunction], PublicFunction]:
    """Turn a function's `settings` parameter into one typed and documented keyword for each option of `kind`."""
    options = {name: setting for name, (setting, _) in kind.options().items()}

    def decorate(function: PublicFunction) -> PublicFunction:
        @wraps(function)
        def public(*arguments: Any, **keywords: Any) -> dict[str, Any]:
            others = {name: value for name, value in keywords.items() if name not in options}
            return function(*arguments, **others, settings=kind.from_options(keywords))

        signature = inspect.signature(function)
        parameters = [parameter for name, parameter in signature.parameters.items() if name != "settings"]
        for name, setting in options.items():
            keyword = inspect.Parameter.KEYWORD_ONLY
            parameters.append(inspect.Parameter(name, keyword, default=setting.default, annotation=setting.type))
        public.__dict__["__signature__"] = signature.replace(parameters=parameters)
        lines = [f"    {name}: {setting.metadata['help']}" for name, setting in options.items()]
        public.__doc__ = "\n".join([inspect.getdoc(function) or "", "", "Keyword arguments:", *lines])
        return public

    return decorate

"""Turn a function of option groups into one of plain keywords, whose signature the command line also reads."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin

from locuswise.errors import InputError

Result = TypeVar("Result")


@dataclass(frozen=True)
class Option:
    """One parameter of a command, declared as `Annotated[type, "help"]`, perhaps with its choices last.

    `kind` converts one value from text.
    """

    parameter: inspect.Parameter
    section: str
    help: str
    kind: type
    choices: tuple[str, ...]
    repeats: bool

    @classmethod
    def of(cls, parameter: inspect.Parameter, section: str) -> "Option":
        kind, text, *listed = get_args(parameter.annotation)
        if get_origin(kind) in (Union, UnionType):
            kind = next(part for part in get_args(kind) if part is not NoneType)
        if listed or get_origin(kind) is Literal:
            return cls(parameter, section, text, str, listed[0] if listed else get_args(kind), repeats=False)
        if get_origin(kind) is tuple:
            return cls(parameter, section, text, get_args(kind)[0], (), repeats=True)
        return cls(parameter, section, text, kind, (), repeats=parameter.kind is parameter.VAR_POSITIONAL)

    @property
    def flag(self) -> str:
        return "--" + self.parameter.name.replace("_", "-")

    def accept(self, value: Any) -> Any:
        """Give a caller's value its declared type: text becomes a path, and one name a tuple of names."""
        if self.choices and value not in (*self.choices, self.parameter.default):
            raise InputError(f"{self.flag} can't be {value!r}. Choose from {', '.join(self.choices)}.")
        if self.repeats:
            values = () if value is None else value if isinstance(value, list | tuple | set | range) else (value,)
            return tuple(map(self.kind, values))
        return Path(value) if self.kind is Path and value is not None else value


def options_of(function: Callable[..., object]) -> list[Option]:
    """A command's options, with each group (a dataclass) opened into a section under its docstring."""
    options = []
    for parameter in inspect.signature(inspect.unwrap(function)).parameters.values():
        group: Any = parameter.annotation
        if isinstance(group, type) and is_dataclass(group):
            members = inspect.signature(group).parameters.values()
            options += [Option.of(member, (group.__doc__ or "").rstrip(".")) for member in members]
        else:
            options.append(Option.of(parameter, "Arguments"))
    return options


def command(function: Callable[..., Result]) -> Callable[..., Result]:
    """Let callers pass the members of `function`'s option groups as keywords."""
    declared, options = inspect.signature(function), options_of(function)
    flat = declared.replace(parameters=[option.parameter for option in options])

    @functools.wraps(function)
    def twin(*arguments: Any, **keywords: Any) -> Result:
        given = flat.bind(*arguments, **keywords)
        given.apply_defaults()
        values = {option.parameter.name: option.accept(given.arguments[option.parameter.name]) for option in options}
        call = declared.bind_partial()
        for name, parameter in declared.parameters.items():
            group = parameter.annotation
            call.arguments[name] = (
                values[name] if name in values else group(**{field.name: values[field.name] for field in fields(group)})
            )
        return function(*call.args, **call.kwargs)

    twin.__signature__ = flat  # type: ignore[attr-defined]
    return twin

"""The parser, made from the commands' signatures and docstrings so that it can't differ from them."""

import argparse
import inspect
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from locuswise.errors import InputError
from locuswise.pipeline.commands import COMMANDS
from locuswise.pipeline.signatures import Option, options_of
from locuswise.version import VERSION

_DESCRIPTION = "Which variants, or which smallest groups of them, affect a trait, and how sure can we be?"
_EXAMPLES = """Examples:
  locuswise demo
  locuswise run study.bed --pheno traits.csv --covar covariates.csv --out results
  locuswise run --help"""
_PLACEHOLDERS = {
    "out": "DIR",
    "folder": "DIR",
    "genotypes": "GENO",
    "studies": "STUDIES.toml",
    "missing": "CODE",
    "memory": "SIZE",
    "scheduler": "ADDRESS",
}
_PLACEHOLDER_OF_KIND = {Path: "FILE", str: "NAME", int: "N", float: "X"}


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(**settings, allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter)

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}\nSee `{self.prog} --help`.")


class _Once(argparse.Action):
    """A second `--covar` would otherwise drop the first without a word."""

    def __call__(self, parser: Any, namespace: argparse.Namespace, value: Any, flag: str | None = None) -> None:
        if hasattr(namespace, self.dest):
            parser.error(f"{flag} can be given only once.")
        setattr(namespace, self.dest, value)


def parse(arguments: Sequence[str]) -> tuple[Callable[[], Any], bool]:
    """The call that `arguments` ask for, and whether to keep quiet."""
    name, *rest = arguments or ["--help"]
    if name not in COMMANDS:
        _overview().parse_args([name])  # prints help or the version, or fails
        raise InputError("name a command. See `locuswise --help`.")
    given = vars(command_parser(name).parse_intermixed_args(rest))
    quiet = given.pop("quiet", False)
    return partial(COMMANDS[name], *given.pop("genotypes", ()), **given), quiet


def command_parser(name: str) -> argparse.ArgumentParser:
    """The parser of one command. Options that are not given are left out, so the function's own defaults apply."""
    description, _, examples = (inspect.getdoc(COMMANDS[name]) or "").partition("\n\nExample")
    options = options_of(COMMANDS[name])
    required = [option for option in options if option.parameter.default is option.parameter.empty]
    parser = _Parser(
        prog=f"locuswise {name}",
        usage=" ".join(["%(prog)s", *(_usage(name, option) for option in required), "[options]"]),
        description=description,
        epilog=f"Example{examples}",
        argument_default=argparse.SUPPRESS,
        add_help=False,
    )
    sections = {title: parser.add_argument_group(title) for title in dict.fromkeys(o.section for o in options)}
    for option in options:
        settings: dict[str, Any] = {"help": describe(option).replace("%", "%%")}
        if option.kind is bool:
            sections[option.section].add_argument(option.flag, action="store_true", **settings)
            continue
        settings |= {"type": option.kind, "choices": option.choices or None, "metavar": _placeholder(name, option)}
        if _is_positional(option):
            sections[option.section].add_argument(
                option.parameter.name, nargs="+" if option.repeats else None, **settings
            )
        else:
            action = "append" if option.repeats else _Once
            sections[option.section].add_argument(option.flag, action=action, required=option in required, **settings)
    messages = parser.add_argument_group("Messages")
    messages.add_argument("--quiet", action="store_true", help="Print nothing but errors.")
    messages.add_argument("-h", "--help", action="help", help="Show this help.")
    return parser


def _overview() -> argparse.ArgumentParser:
    parser = _Parser(prog="locuswise", description=_DESCRIPTION, epilog=_EXAMPLES)
    parser.add_argument("--version", action="version", version=f"locuswise {VERSION}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name, function in COMMANDS.items():
        commands.add_parser(name, help=(function.__doc__ or "").partition("\n")[0])
    return parser


def _is_positional(option: Option) -> bool:
    return option.parameter.kind is not option.parameter.KEYWORD_ONLY


def _placeholder(command: str, option: Option) -> str:
    name = option.parameter.name
    if option.choices:
        return name.upper() if _is_positional(option) else "|".join(option.choices)
    return (
        "PREFIX"
        if (command, name) == ("convert", "out")
        else _PLACEHOLDERS.get(name, _PLACEHOLDER_OF_KIND[option.kind])
    )


def _usage(command: str, option: Option) -> str:
    placeholder = _placeholder(command, option)
    return placeholder + "..." * option.repeats if _is_positional(option) else f"{option.flag} {placeholder}"


def describe(option: Option) -> str:
    """An option's help, with its default."""
    default = option.parameter.default
    if option.repeats and not _is_positional(option):
        return f"{option.help} Can repeat."
    silent = default is None or default is False or default is option.parameter.empty
    return option.help if silent else f"{option.help} Default: {default}."

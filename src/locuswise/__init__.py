"""Honest p-values when variables far outnumber samples.

Public names load on first use, so that importing the package, and `locuswise --help`, stay quick.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from locuswise.version import VERSION as __version__

if TYPE_CHECKING:
    from locuswise.errors import InputError as InputError
    from locuswise.io import read_genotypes as read_genotypes

_PUBLIC = {
    "InputError": "errors",
    "read_genotypes": "io",
}
__all__ = ["__version__", *_PUBLIC]


def __getattr__(name: str) -> object:
    if name not in _PUBLIC:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_PUBLIC[name]}"), name)


def __dir__() -> list[str]:
    return __all__

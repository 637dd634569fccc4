"""Import what only an extra installs."""

from importlib import import_module
from typing import Any


def require_extra(module: str, extra: str, purpose: str) -> Any:
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f"{purpose} needs the package {error.name}. In a clone of phsic-fast, run: "
            f'pip install ".[{extra}]"',
            name=error.name,
        ) from None

"""Libraries that are installed only on request."""

from importlib import import_module
from typing import Any


def require(module: str, extra: str) -> Any:
    """The module, or an `ImportError` that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"This needs {module}; install it with: pip install 'reverie[{extra}]'"
        ) from error

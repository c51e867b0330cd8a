"""The error for a module whose package is not installed."""

import importlib.util


def require(module: str, package: str) -> None:
    """`module` is both that package's and the one of ours that needs it."""
    if importlib.util.find_spec(module) is None:
        raise ModuleNotFoundError(
            f"warptally.{module} needs {package}: pip install 'warptally[{module}]'", name=module
        )

"""A command's result as JSON, and its digest."""

import hashlib
import json
import math
from collections.abc import Mapping

DIGEST_DIGITS = 16


def digest(results: Mapping[str, object]) -> str:
    """Each float prints as the shortest text that gives it back, so equal text is equal bits."""
    text = json.dumps(_spell_out_non_finite(results), sort_keys=True, separators=(",", ":"))
    return hashlib.sha256(text.encode()).hexdigest()[:DIGEST_DIGITS]


def print_json(report: Mapping[str, object]) -> None:
    print(json.dumps(_spell_out_non_finite(report)), flush=True)


def _spell_out_non_finite(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _spell_out_non_finite(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(_spell_out_non_finite, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value

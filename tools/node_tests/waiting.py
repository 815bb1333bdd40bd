"""Waits for conditions, and says what it last saw when it gives up."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Callable
from typing import Any, TypeVar

Seen = TypeVar("Seen")

PATIENCE = float(os.environ.get("TENON_PATIENCE") or 90)


def eventually(what: str, look: Callable[[], Seen], is_right: Callable[[Seen], object] = bool) -> Seen:
    """Returns the first result of `look` that is right."""
    deadline = time.monotonic() + PATIENCE
    while not is_right(seen := look()):
        if time.monotonic() > deadline:
            last = json.dumps(seen, default=str)
            raise AssertionError(f"Waited {PATIENCE:.0f} s for {what}. The last look gave: {last}")
        time.sleep(0.2)
    return seen


def matches(seen: Any, pattern: Any) -> bool:
    """A map needs the pattern's keys, and a list needs a match for each of the pattern's items. None is absence."""
    if isinstance(pattern, dict):
        return isinstance(seen, dict) and all(matches(seen.get(key), pattern[key]) for key in pattern)
    if isinstance(pattern, list):
        return isinstance(seen, list) and all(any(matches(item, wanted) for item in seen) for wanted in pattern)
    return bool(seen == pattern)


def condition(kind: str, **fields: str) -> dict[str, Any]:
    """The pattern of an object that has this condition."""
    return {"status": {"conditions": [{"type": kind, **fields}]}}


READY = condition("Ready", status="True")

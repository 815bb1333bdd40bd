"""Tenon's contract for Python: reads, a plan, and the ways in which a call ends."""

from __future__ import annotations

import base64
import functools
import json
import math
import os
import random
import string
import sys
import time
import traceback
from collections.abc import Callable, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, NamedTuple, Union

# componentize-py makes these from wit/ as it builds. Under pytest, tests/wit_world stands in for them.
from wit_world.imports import cluster, plan, types  # type: ignore[import-not-found, unused-ignore]

Json = dict[str, Any]
_SDK_FILES = ("tenon.py", "tenon_http.py", "tenon_kube.py")


@dataclass(frozen=True)
class Ref:
    """One object. With no namespace, it is in that of the reconciled object."""

    api_version: str
    kind: str
    name: str
    namespace: str | None = None


@dataclass(frozen=True)
class Ready:
    """Return it when the plan is complete and the object is healthy. Children that it does not name are pruned."""

    reason: str = "Reconciled"
    message: str = ""


@dataclass(frozen=True)
class Progressing:
    """Return it when the plan is complete, and prunes, but the object is not healthy yet."""

    reason: str
    message: str


Outcome = Union[Ready, Progressing]
Handler = Callable[[Json, Json], Outcome]


class Stop(Exception):
    """An early end, which never prunes. `reason` is one CamelCase word."""

    _outcome: Any = types.Outcome_Failed

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(f"{reason}: {message}")
        self.reason, self.message = reason, message


class Waiting(Stop):
    """What is planned so far is written."""

    _outcome = types.Outcome_Waiting


class Invalid(Stop):
    """Nothing is written but status and Events, until an input changes."""

    _outcome = types.Outcome_Invalid


class Failed(Stop):
    """Nothing is written but status and Events, and the call is tried again with back-off."""


class Sources(NamedTuple):
    """Where the time and random bytes come from. A unit test sets `SOURCES` for the length of its call."""

    seconds_since_epoch: Callable[[], float]
    random_bytes: Callable[[int], bytes]


SOURCES: ContextVar[Sources] = ContextVar("sources")
_has_been_called = False


def _only_in_a_call(draw: Callable[..., Any]) -> Callable[..., Any]:
    """Refuses a draw by the top level of the plugin's own files, whose value would be built into the module."""

    def guarded(*arguments: Any) -> Any:
        if not _has_been_called:
            codes = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe()))
            top_level = next((code.co_filename for code in codes if code.co_name == "<module>"), "")
            # componentize-py mounts the plugin's folder as /0. A library may have its reasons to draw as it loads.
            if top_level.startswith("/0/"):
                raise RuntimeError(
                    "tenon: draw random values only inside reconcile or finalize. The top level runs once, while the "
                    "module is built, so every call would get the same value"
                )
        return draw(*arguments)

    # Unlike a function, this does not become a method when a class holds it, and nor did what it replaces.
    return functools.partial(guarded)


def _guard_sources_of_randomness() -> None:
    """Covers `secrets`, `uuid` and all functions of `random`, which draw through these."""
    shared = vars(random)["_inst"]
    for owner, names in ((os, "urandom"), (random, "_urandom random getrandbits"), (shared, "random getrandbits")):
        for name in names.split():
            setattr(owner, name, _only_in_a_call(getattr(owner, name)))
    seed = random.Random.seed

    def seed_with_guard(self: random.Random, a: Any = None, version: int = 2) -> None:
        seed(self, os.urandom(32) if a is None else a, version)

    random.Random.seed = seed_with_guard  # type: ignore[method-assign]


if sys.platform == "wasi":
    _guard_sources_of_randomness()

_SYSTEM = Sources(time.time, os.urandom)


def now() -> datetime:
    """The time at which this call began, in UTC. Unlike `datetime.now`, a unit test can set it."""
    return datetime.fromtimestamp(SOURCES.get(_SYSTEM).seconds_since_epoch(), timezone.utc)


def random_bytes(count: int) -> bytes:
    """Cryptographically secure bytes, which differ in every call. Unlike `secrets`, a unit test can seed them."""
    return SOURCES.get(_SYSTEM).random_bytes(count)


def password(length: int) -> str:
    """Random ASCII letters and digits, each equally likely."""
    allowed = (string.ascii_letters + string.digits).encode()
    drawn = b""
    while len(drawn) < length:
        drawn += bytes(byte for byte in random_bytes(256) if byte in allowed)
    return drawn[:length].decode()


def get(target: Ref) -> Json | None:
    """None always means absent: a read that is denied, or that fails, ends the call."""
    found = cluster.get(_ref(target))
    return None if found is None else json.loads(found)


def list_objects(api_version: str, kind: str, *, namespace: str | None = None, selector: str = "") -> list[Json]:
    """By namespace and then name. The namespace "*" is all that are granted."""
    return [json.loads(found) for found in cluster.list(api_version, kind, namespace, selector)]


def serves(api_version: str, kind: str) -> bool:
    """Whether the cluster has this kind. It needs no grant."""
    return bool(cluster.serves(api_version, kind))


def secret_data(secret: Json) -> dict[str, bytes]:
    """The values of a Secret that was read, without their base64."""
    return {key: base64.b64decode(value or "") for key, value in (secret.get("data") or {}).items()}


def secret_manifest(name: str, values: Mapping[str, str | bytes]) -> Json:
    """A Secret to `apply`, from plain values."""
    as_bytes = {key: value.encode() if isinstance(value, str) else value for key, value in values.items()}
    data = {key: base64.b64encode(value).decode() for key, value in as_bytes.items()}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "data": data}


def apply(
    child: Json, *, retain: bool = False, recreate: bool = False, if_absent: bool = False, verbatim: bool = False
) -> None:
    """States the whole of one child. None values and finalizers count as left out, unless it is `verbatim`."""
    options = {"retain": retain, "recreate": recreate, "ifAbsent": if_absent, "verbatim": verbatim}
    # A host of release 0.1.0 refuses an option that it does not know, even one that is false.
    plan.apply(json.dumps(child), json.dumps({name: True for name, is_set in options.items() if is_set}))


def keep(target: Ref) -> None:
    """Leaves a child as it is, and does not prune it."""
    plan.keep(_ref(target))


def patch(target: Ref, fields: Json) -> None:
    """A JSON merge patch to an existing object, which stays its owner's."""
    plan.patch(_ref(target), json.dumps(fields))


def delete(target: Ref) -> None:
    """Deletes a child, or an object that could be adopted."""
    plan.delete(_ref(target))


def barrier() -> None:
    """Later entries are written only if all earlier ones were."""
    plan.barrier()


def owned_by(owner: Ref) -> None:
    """Has Kubernetes delete the reconciled object when `owner` goes."""
    plan.owned_by(_ref(owner))


def set_status(status: Json) -> None:
    """The plugin's own status fields. The last call wins."""
    plan.set_status(json.dumps(status))


def set_condition(kind: str, status: bool | None, reason: str, message: str) -> None:
    """A condition of the plugin's own. None is Unknown."""
    truth = plan.Truth.UNKNOWN if status is None else plan.Truth.YES if status else plan.Truth.NO
    plan.set_condition(kind, truth, _cause(reason, message))


def event(reason: str, message: str) -> None:
    """A Normal Event. It is sent once, however many runs in a row state it."""
    plan.emit_event(plan.Severity.NORMAL, _cause(reason, message))


def warning(reason: str, message: str) -> None:
    """As `event`, but a Warning."""
    plan.emit_event(plan.Severity.WARNING, _cause(reason, message))


def requeue_after(delay: timedelta) -> None:
    """Has the plugin called again after this long, rounded up to seconds. The smallest wins."""
    plan.requeue_after(min(max(math.ceil(delay.total_seconds()), 0), 2**32 - 1))


def export(reconcile: Handler, finalize: Handler = lambda _object, _config: Ready()) -> type:
    """The component's export. Give it the name `Reconciler` in app.py."""

    class Reconciler:
        def reconcile(self, reconciled: str, config: str) -> Any:
            return _call(reconcile, reconciled, config)

        def finalize(self, reconciled: str, config: str) -> Any:
            return _call(finalize, reconciled, config)

    return Reconciler


def run_handler(handler: Handler, reconciled: str, config: str) -> Any:
    """Calls `handler` with parsed JSON, and returns its outcome as the WIT has it. Other exceptions pass through."""
    try:
        return _outcome(handler(json.loads(reconciled), json.loads(config)))
    except Stop as stop:
        return stop._outcome(_cause(stop.reason, stop.message))


def _call(handler: Handler, reconciled: str, config: str) -> Any:
    global _has_been_called
    _has_been_called = True
    # Each call starts from a snapshot of the interpreter, and so from the same state of this generator.
    random.seed()
    try:
        return run_handler(handler, reconciled, config)
    except BaseException as error:
        return types.Outcome_Failed(_cause("Error", _report(error)))
    finally:
        # The interpreter never exits, so nothing else would.
        sys.stdout.flush()
        sys.stderr.flush()


def _outcome(returned: object) -> Any:
    if isinstance(returned, Progressing):
        return types.Outcome_Progressing(_cause(returned.reason, returned.message))
    if isinstance(returned, Ready):
        return types.Outcome_Ready(None if returned == Ready() else _cause(returned.reason, returned.message))
    raise Failed("NoOutcome", f"the plugin returned {type(returned).__name__}: return Ready() or Progressing(...)")


def _report(error: BaseException) -> str:
    """An exception's text may quote a Secret. So it goes to the output, which the host redacts, and not to status."""
    frames = traceback.walk_tb(error.__traceback__)
    places = [(frame.f_code.co_filename.rpartition("/")[2], line) for frame, line in frames]
    trail = " > ".join([f"{file}:{line}" for file, line in places if file not in _SDK_FILES][-5:])
    # componentize-py mounts the plugin's folder as /0.
    text = "".join(traceback.format_exception(type(error), error, error.__traceback__))
    print(text.replace('File "/0/', 'File "'), end="", file=sys.stderr)
    return f"{type(error).__name__} at {trail}: the traceback is in the plugin's output, which the host logs"


def _cause(reason: str, message: str) -> Any:
    # The host would trap on half of a surrogate pair, which `surrogateescape` and JSON can both produce.
    return types.Cause(*(str(text).encode(errors="replace").decode() for text in (reason, message)))


def _ref(target: Ref) -> Any:
    return types.ObjectRef(target.api_version, target.kind, target.namespace, target.name)

"""Tests a plugin with pytest. None of this goes into the module.

`call` runs the plugin as ordinary Python, so debuggers and coverage tools work. It applies nothing and checks no
grant. `assert_cases` runs the YAML cases, which do both.
"""

from __future__ import annotations

import base64
import json
import os
import random
import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any, NamedTuple

import tenon
from tenon import Json, Ref
from wit_world.imports import CURRENT, Host, HttpRequest, HttpResponse, ObjectRef


class Entry(NamedTuple):
    """One entry of a plan. `action` is the name of the function that made it."""

    action: str
    # For a `send`, its receipt.
    target: Ref | None = None
    # The manifest of an `apply`, or the fields of a `patch`.
    body: Json | None = None
    # Those of `ifAbsent`, `recreate`, `retain` and `verbatim` that are set.
    options: tuple[str, ...] = ()


class Listed(NamedTuple):
    """A read by `tenon.list_objects`."""

    api_version: str
    kind: str
    namespace: str | None = None
    selector: str = ""


class Served(NamedTuple):
    """A read by `tenon.serves`."""

    api_version: str
    kind: str


class Requested(NamedTuple):
    """A read of an outside service."""

    endpoint: str
    # The method and the URL, such as `GET /orgs/acme`.
    request: str


class Sent(NamedTuple):
    """A request that the plugin planned to send."""

    endpoint: str
    # The method and the URL, such as `POST /orgs`.
    request: str
    headers: dict[str, str]
    body: bytes
    receipt: Ref | None

    def json(self) -> Any:
        return json.loads(self.body)


class Reply(NamedTuple):
    """What an outside service answers. `body` is JSON, unless it is bytes."""

    status: int
    body: Any = b""
    headers: Mapping[str, str] | None = None


class Condition(NamedTuple):
    status: bool | None
    reason: str
    message: str


class Event(NamedTuple):
    type: str
    reason: str
    message: str


@dataclass
class Run:
    """How one call ended, and all that the plugin read and planned."""

    # ready, progressing, waiting, invalid or failed
    outcome: str
    reason: str
    message: str
    # The reconciled object's, which a Ref with no namespace stands for.
    namespace: str
    plan: list[Entry] = field(default_factory=list)
    status: Json | None = None
    conditions: dict[str, Condition] = field(default_factory=dict)
    events: list[Event] = field(default_factory=list)
    requeue_after: timedelta | None = None
    # A `tenon.get` is noted as its Ref.
    reads: list[Ref | Listed | Served | Requested] = field(default_factory=list)
    sends: list[Sent] = field(default_factory=list)

    def applied(self, target: Ref) -> Json:
        """The object that the plan applies under this reference. The test fails if there is none."""

        def in_full(ref: Ref) -> Ref:
            return Ref(ref.api_version, ref.kind, ref.name, ref.namespace or self.namespace)

        for entry in self.plan:
            if entry.action == "apply" and entry.body and entry.target and in_full(entry.target) == in_full(target):
                return entry.body
        raise AssertionError(f"the plan does not apply {target}. The call gave {self}")


def call(
    handler: tenon.Handler,
    reconciled: Json,
    *,
    given: Sequence[Json] = (),
    config: Json | None = None,
    unserved: Sequence[tuple[str, str]] = (),
    replies: Mapping[tuple[str, str], Reply] | None = None,
    now: datetime = datetime(2030, 1, 1, tzinfo=timezone.utc),
    seed: int = 0,
) -> Run:
    """Calls the plugin's `reconcile` or `finalize`. An exception that is no outcome reaches the test.

    `given` are the other objects that it can read. One with no namespace is found from every namespace, as a
    cluster-scoped one is, and a Secret may have `stringData`. `unserved` has the apiVersion and kind of each missing
    CRD. `now` is what `tenon.now` returns, in UTC if it has no zone. `seed` decides `tenon.password` and
    `tenon.random_bytes`. The keys of `replies` are an endpoint and a request, such as `("gitea", "GET /orgs/acme")`.
    One with no query stands for any query.
    """
    objects = {_ref_to(one): _stored(one) for one in [*given, reconciled]}
    responses = {request: _response(reply) for request, reply in (replies or {}).items()}
    host = Host(list(objects.values()), reconciled["metadata"].get("namespace", ""), unserved, responses)
    host_before = CURRENT.set(host)
    clock = now.replace(tzinfo=now.tzinfo or timezone.utc).timestamp
    sources_before = tenon.SOURCES.set(tenon.Sources(clock, random.Random(seed).randbytes))
    try:
        outcome, cause = tenon.run_handler(handler, json.dumps(_stored(reconciled)), json.dumps(config or {}))
    finally:
        CURRENT.reset(host_before)
        tenon.SOURCES.reset(sources_before)
    run = Run(outcome, cause.reason, cause.message, host.namespace)
    for function, arguments in host.calls:
        _take_in(run, function, arguments)
    return run


def assert_cases(folder: Path) -> None:
    """Runs `tenon test` on the plugin in `folder`. The program is the one that TENON names, or else that on PATH."""
    program = os.environ.get("TENON", "tenon")
    try:
        ran = subprocess.run([program, "test", folder], check=False)
    except OSError as error:
        raise AssertionError(f"cannot run {program} ({error}): put tenon on the PATH, or set TENON to it") from None
    assert ran.returncode == 0, "`tenon test` failed: see its output"


def _take_in(run: Run, function: str, arguments: tuple[Any, ...]) -> None:
    """Adds one of the plugin's calls to the host to `run`."""
    if function == "get":
        run.reads.append(_from_wit(arguments[0]))
    elif function == "list":
        run.reads.append(Listed(*arguments))
    elif function == "serves":
        run.reads.append(Served(*arguments))
    elif function == "read":
        run.reads.append(Requested(arguments[0].endpoint, f"{arguments[0].method} {arguments[0].url}"))
    elif function == "send":
        run.sends.append(_sent(*arguments))
        run.plan.append(Entry(function, run.sends[-1].receipt))
    elif function == "apply":
        child, options = map(json.loads, arguments)
        run.plan.append(Entry(function, _ref_to(child), child, tuple(sorted(options))))
    elif function == "patch":
        run.plan.append(Entry(function, _from_wit(arguments[0]), json.loads(arguments[1])))
    elif function == "set_status":
        run.status = json.loads(arguments[0])
    elif function == "set_condition":
        run.conditions[arguments[0]] = Condition(arguments[1], *arguments[2])
    elif function == "emit_event":
        run.events.append(Event(arguments[0], *arguments[1]))
    elif function == "requeue_after":
        delay = timedelta(seconds=arguments[0])
        run.requeue_after = delay if run.requeue_after is None else min(delay, run.requeue_after)
    else:
        run.plan.append(Entry(function, _from_wit(arguments[0]) if arguments else None))


def _response(reply: Reply) -> HttpResponse:
    body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
    return HttpResponse(reply.status, [(name.lower(), value) for name, value in (reply.headers or {}).items()], body)


def _sent(request: HttpRequest, options: str) -> Sent:
    stated = json.loads(options).get("receipt")
    receipt = Ref("v1", "Secret", stated["name"], stated["namespace"]) if stated else None
    return Sent(request.endpoint, f"{request.method} {request.url}", dict(request.headers), request.body, receipt)


def _from_wit(target: ObjectRef) -> Ref:
    return Ref(target.api_version, target.kind, target.name, target.namespace)


def _ref_to(manifest: Json) -> Ref:
    try:
        metadata = manifest["metadata"]
        return Ref(manifest["apiVersion"], manifest["kind"], metadata["name"], metadata.get("namespace"))
    except (KeyError, TypeError):
        raise ValueError(f"an object needs apiVersion, kind and metadata.name, and this one is {manifest!r}") from None


def _stored(manifest: Json) -> Json:
    """The object as a cluster would return it: a Secret's `stringData` becomes `data`."""
    if (manifest["apiVersion"], manifest["kind"]) != ("v1", "Secret") or "stringData" not in manifest:
        return manifest
    stored = dict(manifest)
    encoded = {key: base64.b64encode(text.encode()).decode() for key, text in stored.pop("stringData").items()}
    return {**stored, "data": {**manifest.get("data", {}), **encoded}}

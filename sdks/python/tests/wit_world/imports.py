"""The host of a unit test: it answers reads from what the test gives, and notes each call of the plugin."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

Json = dict[str, Any]


class ObjectRef(NamedTuple):
    api_version: str
    kind: str
    namespace: str | None
    name: str


class Cause(NamedTuple):
    reason: str
    message: str


class HttpRequest(NamedTuple):
    endpoint: str
    method: str
    url: str
    headers: list[tuple[str, str]]
    body: bytes


class HttpResponse(NamedTuple):
    status: int
    headers: list[tuple[str, str]]
    body: bytes


class HostError(BaseException):
    """A mistake that ends the call, as the real host would. `except Exception` in a plugin does not catch it."""


@dataclass
class Host:
    objects: Sequence[Json]
    # That of the reconciled object.
    namespace: str
    unserved: Sequence[tuple[str, str]]
    # By the endpoint, and the method with the URL.
    replies: Mapping[tuple[str, str], HttpResponse] = field(default_factory=dict)
    # The name and the arguments of each call, in order.
    calls: list[tuple[str, tuple[Any, ...]]] = field(default_factory=list)

    def visible(self, api_version: str, kind: str, namespace: str | None) -> list[Json]:
        """The objects that a read in this namespace can find. One with no namespace counts as cluster-scoped."""
        if (api_version, kind) in self.unserved:
            raise HostError(f"{kind} is not served: ask tenon.serves before you read it")
        scope = self.namespace if namespace is None else namespace
        found = [one for one in self.objects if (one["apiVersion"], one["kind"]) == (api_version, kind)]
        found = [one for one in found if scope == "*" or one["metadata"].get("namespace", "") in ("", scope)]
        return sorted(found, key=lambda one: (one["metadata"].get("namespace", ""), one["metadata"]["name"]))


# Each thread has its own, so that tests can run in parallel.
CURRENT: ContextVar[Host | None] = ContextVar("host", default=None)


def _note(function: str, *arguments: Any) -> Host:
    host = CURRENT.get()
    if host is None:
        raise HostError("no host is here to answer reads and take a plan: call the plugin through tenon_testing.call")
    host.calls.append((function, arguments))
    return host


def _get(target: ObjectRef) -> str | None:
    visible = _note("get", target).visible(target.api_version, target.kind, target.namespace)
    return next((json.dumps(one) for one in visible if one["metadata"]["name"] == target.name), None)


def _list(api_version: str, kind: str, namespace: str | None, selector: str) -> list[str]:
    visible = _note("list", api_version, kind, namespace, selector).visible(api_version, kind, namespace)
    return [json.dumps(one) for one in visible if _matches(selector, one["metadata"].get("labels") or {})]


def _serves(api_version: str, kind: str) -> bool:
    return (api_version, kind) not in _note("serves", api_version, kind).unserved


def _read(request: HttpRequest, options: str) -> HttpResponse:
    replies, line = _note("read", request).replies, f"{request.method} {request.url}"
    reply = replies.get((request.endpoint, line)) or replies.get((request.endpoint, line.partition("?")[0]))
    if reply is None:
        raise HostError(f"no reply is given for {line}: add {(request.endpoint, line)!r} to replies")
    if (reply.status in (401, 403, 429) or reply.status >= 500) and reply.status not in json.loads(options)["accept"]:
        raise HostError(f"the host ends the call as ReadFailed after a {reply.status}: test that in a YAML case")
    return reply


def _matches(selector: str, labels: dict[str, str]) -> bool:
    """Whether the labels meet a selector in the syntax of `kubectl -l`."""
    for requirement in re.findall(r"(?:[^,(]|\(.*?\))+", selector.strip()):
        parts = re.fullmatch(r"\s*(!?)\s*([\w./-]+)\s*(?:(!=|==?|notin\b|in\b)\s*\(?(.*?)\)?)?\s*", requirement)
        if parts is None:
            raise HostError(f"{requirement!r} is not a label selector")
        negation, key, operator, values = parts.groups()
        is_among = labels.get(key) in [value.strip() for value in values.split(",")] if operator else key in labels
        if is_among == bool(negation or operator in ("!=", "notin")):
            return False
    return True


def _outcome(name: str, cause: Cause | None) -> tuple[str, Cause]:
    return name, cause or Cause("Reconciled", "")


_PLAN = "apply keep patch delete barrier owned_by set_status set_condition emit_event requeue_after"

cluster = SimpleNamespace(get=_get, list=_list, serves=_serves)
http = SimpleNamespace(Request=HttpRequest, read=_read, send=partial(_note, "send"))
plan = SimpleNamespace(
    Truth=SimpleNamespace(YES=True, NO=False, UNKNOWN=None),
    Severity=SimpleNamespace(NORMAL="Normal", WARNING="Warning"),
    **{function: partial(_note, function) for function in _PLAN.split()},
)
types = SimpleNamespace(
    ObjectRef=ObjectRef,
    Cause=Cause,
    Outcome_Ready=partial(_outcome, "ready"),
    Outcome_Progressing=partial(_outcome, "progressing"),
    Outcome_Waiting=partial(_outcome, "waiting"),
    Outcome_Invalid=partial(_outcome, "invalid"),
    Outcome_Failed=partial(_outcome, "failed"),
)

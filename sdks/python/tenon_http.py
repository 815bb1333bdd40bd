"""Calls outside services over HTTP, through the `endpoints` of the Plugin.

A read changes nothing, and is answered at once. A send only adds to the plan, and the host makes it at least once. So
plan a send only while a read shows that it is needed. A read that gets no answer, or a 401, 403, 429 or 5xx, ends the
call, so a plugin never takes an outage for absence.
"""

from __future__ import annotations

import json as json_module
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Literal
from urllib.parse import quote, urlencode

import tenon
from wit_world.imports import http  # type: ignore[import-not-found, unused-ignore]


def path(*segments: object) -> str:
    """Joins segments into a path, so that each stays one segment whatever it holds."""
    return "".join(f"/{quote(str(segment), safe='')}" for segment in segments)


@dataclass(frozen=True)
class Response:
    """A reply. Its `repr` shows only the status, so that nothing secret can slip into a message."""

    status: int
    # The names are in lower case. The values of a repeated header are joined by commas.
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)

    def json(self) -> Any:
        """The body, parsed. If it is not JSON, the call ends as failed."""
        try:
            return json_module.loads(self.body)
        except ValueError:
            raise tenon.Failed("UnreadableReply", "a reply is not JSON: check the endpoint's URL") from None


@dataclass(frozen=True)
class Receipt:
    """Where a send with a receipt stands.

    `pending`: it is about to be sent, or may be under way. `answered`: `response` is the reply, with only the header
    `location`. `unknown`: look for what it may have made. Then either use that and stop planning the send, or revoke
    it and `tenon.delete` the receipt, so that it is sent again.
    """

    state: Literal["pending", "answered", "unknown"]
    response: Response | None = None


@dataclass(frozen=True, repr=False)
class Request:
    """One request to the endpoint of this name. It does nothing until a `read` or `send` method is called.

    `url` is a path below the endpoint's `url`, or a whole URL if the endpoint has `urls`. Make a path that holds an
    object's values with `path`.
    """

    endpoint: str
    method: str
    url: str
    query: Mapping[str, object] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    # A body to send as JSON, in place of `body`.
    json: Any = None
    body: bytes = b""
    # More status codes that a read returns, or that count as the success of a send.
    accept: Sequence[int] = ()
    # How old the reply to a read may be, in place of the endpoint's `interval`.
    max_age: timedelta | None = None

    def read(self) -> Response:
        """Any reply that does not end the call. That includes a 404 and a redirect."""
        seconds = None if self.max_age is None else min(max(int(self.max_age.total_seconds()), 0), 2**32 - 1)
        reply = http.read(self._wit(), json_module.dumps({"maxAge": seconds, "accept": list(self.accept)}))
        headers: dict[str, str] = {}
        for name, value in reply.headers:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        return Response(reply.status, headers, bytes(reply.body))

    def read_json(self) -> Any:
        """Its JSON, or None after a 404. Any other status but 2xx and the accepted ones ends the call as failed."""
        response = self.read()
        return None if response.status == 404 else self._parse(response)

    def read_pages(self) -> list[Any]:
        """A JSON array from all of its pages.

        It follows a `Link` header with `rel="next"`. With none, it asks for `page=2` and so on until it has as many
        items as `X-Total-Count` says.
        """
        items: list[Any] = []
        url: str | None = self._whole_url()
        while url is not None:
            response = replace(self, url=url, query={}).read()
            page = self._parse(response)
            if not isinstance(page, list):
                raise self._failure("UnreadableReply", "was not answered with a JSON array: use read_pages_by")
            items += page
            url = self._next_page(url, response, len(items) if page else None)
        return items

    def read_pages_by(self, parameter: str, cursor: Callable[[Any], object]) -> list[Any]:
        """Pages that name the next one in their body.

        `cursor` finds that name in a page, and it is sent as the query parameter `parameter`. The last page has none.
        """
        pages = [self._parse(self.read())]
        while following := cursor(pages[-1]):
            pages.append(self._parse(replace(self, query={**self.query, parameter: following}).read()))
            if cursor(pages[-1]) == following:
                raise self._failure("UnreadableReply", "has a page that names itself as the next")
        return pages

    def send(self) -> None:
        """Plans to send it. The object is not ready until a later call plans no send."""
        http.send(self._wit(), json_module.dumps({"accept": list(self.accept)}))

    def send_once(self, receipt: tenon.Ref) -> Receipt:
        """Plans to send it once, and says where that stands.

        The host notes the send and its reply in the Secret `receipt`, which needs a `write` grant. While that Secret
        exists nothing is sent, whatever the request now says.
        """
        if (receipt.api_version, receipt.kind) != ("v1", "Secret"):
            raise tenon.Invalid("InvalidReceipt", f"a {receipt.kind} cannot be a receipt: name a Secret")
        options = {"accept": list(self.accept), "receipt": {"name": receipt.name, "namespace": receipt.namespace}}
        http.send(self._wit(), json_module.dumps(options))
        secret = tenon.get(receipt)
        data = {"state": b"sending"} if secret is None else tenon.secret_data(secret)
        if data.get("state") == b"answered":
            headers = {"location": data["location"].decode()} if data.get("location") else {}
            return Receipt("answered", Response(int(data.get("status") or 0), headers, data.get("body", b"")))
        return Receipt("pending" if data.get("state") == b"sending" else "unknown")

    def _whole_url(self) -> str:
        separator = "&" if "?" in self.url else "?"
        return f"{self.url}{separator}{urlencode(self.query, quote_via=quote)}" if self.query else self.url

    def _wit(self) -> Any:
        headers, body = {name.lower(): value for name, value in self.headers.items()}, self.body
        if self.json is not None:
            headers.setdefault("content-type", "application/json")
            body = json_module.dumps(self.json).encode()
        return http.Request(self.endpoint, self.method, self._whole_url(), list(headers.items()), body)

    def _parse(self, response: Response) -> Any:
        if response.status // 100 == 2 or response.status in self.accept:
            return response.json()
        advice = "check the path, and the endpoint's url" if response.status == 404 else "see the server's log"
        if response.status // 100 == 3:
            advice = "the host follows no redirect, so correct the URL"
        raise self._failure("UnexpectedStatus", f"was answered with {response.status}: {advice}")

    def _next_page(self, url: str, response: Response, count: int | None) -> str | None:
        """`count` is the number of items so far, unless this page was empty."""
        start, _, query = url.partition("?")
        links = response.headers.get("link", "")
        link = re.search(r'<([^>]*)>[^<]*?;\s*rel\s*=\s*(?:"(?:[^"]* )?)?next(?![\w-])', links)
        if link:
            # A server names itself by an address that the plugin does not know, so only the link's query is taken.
            following = link[1].partition("?")[2]
            if following in ("", query):
                raise self._failure("UnreadableReply", "has a link to its next page with no new query: use read")
            return f"{start}?{following}"
        total = response.headers.get("x-total-count", "")
        if count is None or not total.isdecimal() or count >= int(total):
            return None
        page = re.search(r"(?:^|&)page=(\d+)", query)
        others = [parameter for parameter in query.split("&") if parameter and not parameter.startswith("page=")]
        return f"{start}?{'&'.join([*others, f'page={int(page[1]) + 1 if page else 2}'])}"

    def _failure(self, reason: str, what: str) -> tenon.Failed:
        """The message leaves the query out, since that may be secret."""
        return tenon.Failed(
            reason, f"{self.method} {self.url.partition('?')[0]} of the endpoint {self.endpoint} {what}"
        )

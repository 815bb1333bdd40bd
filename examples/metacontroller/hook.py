"""A small Metacontroller hook, which keeps a ConfigMap for each page of a Site: hook.py ADDRESS PORT."""

from __future__ import annotations

import json
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

Json = dict[str, Any]


def sync(parent: Json, observed: Json) -> Json:
    site, pages = parent["metadata"]["name"], parent["spec"].get("pages", {})
    children = [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"{site}-{page}"}, "data": {"text": text}}
        for page, text in pages.items()
    ]
    published = {"type": "Published", "status": str(len(observed) == len(pages))}
    return {"status": {"pages": len(observed), "conditions": [published]}, "children": children}


def finalize(observed: Json) -> Json:
    return {"status": {"pages": len(observed)}, "children": [], "finalized": not observed}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        observed = request["children"]["ConfigMap.v1"]
        body = json.dumps(finalize(observed) if request["finalizing"] else sync(request["parent"], observed)).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    ThreadingHTTPServer((sys.argv[1], int(sys.argv[2])), Handler).serve_forever()

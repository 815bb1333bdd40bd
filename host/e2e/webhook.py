"""A mutating admission webhook on loopback: webhook.py CERTIFICATE KEY RULES.

RULES is a JSON list of `{"operations": [...], "kind": ..., "patch": [...]}`, where `patch` is a JSON Patch in which
`$random` stands for a new value each time. It prints its port, and stops when its input closes.
"""

from __future__ import annotations

import base64
import json
import secrets
import ssl
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Handler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        patch = [
            step
            for rule in json.loads(sys.argv[3].replace("$random", secrets.token_hex(4)))
            if request["operation"] in rule["operations"] and request["kind"]["kind"] == rule["kind"]
            for step in rule["patch"]
        ]
        encoded = base64.b64encode(json.dumps(patch).encode()).decode()
        review["response"] = {"uid": request["uid"], "allowed": True, "patchType": "JSONPatch", "patch": encoded}
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


if __name__ == "__main__":
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(sys.argv[1], sys.argv[2])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(server.server_port, flush=True)
    sys.stdin.read()

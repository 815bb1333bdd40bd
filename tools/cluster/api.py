"""Reads and writes objects over HTTP, since starting kubectl for each poll would take a whole core."""

from __future__ import annotations

import http.client
import json
import ssl
from contextlib import closing
from typing import Any

from control_plane import ControlPlane


class Api:
    """The administrator's client. A `resource` is an API version and a plural, such as `apps/v1/deployments`."""

    def __init__(self, plane: ControlPlane) -> None:
        self.address = plane.server.removeprefix("https://")
        self.tls = ssl.create_default_context(cafile=plane.certificate)
        self.token = json.loads(plane.kubeconfig.read_text())["users"][0]["user"]["token"]

    def get(self, resource: str, namespace: str, name: str) -> Any:
        """None if the object does not exist. A cluster-scoped object has the namespace ""."""
        return self.request("GET", f"{path_of(resource, namespace)}/{name}")

    def items(self, resource: str, namespace: str, selector: str = "") -> list[Any]:
        return list(self.request("GET", f"{path_of(resource, namespace)}?labelSelector={selector}")["items"])

    def create(self, resource: str, namespace: str, manifest: object) -> Any:
        return self.request("POST", path_of(resource, namespace), json.dumps(manifest))

    def patch(self, resource: str, namespace: str, name: str, merge_patch: object) -> Any:
        return self.request("PATCH", f"{path_of(resource, namespace)}/{name}", json.dumps(merge_patch))

    def request(self, method: str, path: str, body: str | None = None) -> Any:
        content_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": content_type}
        with closing(http.client.HTTPSConnection(self.address, context=self.tls, timeout=60)) as connection:
            connection.request(method, path, body, headers)
            reply = connection.getresponse()
            content = reply.read().decode()
        if reply.status == 404 and method == "GET":
            return None
        if reply.status >= 300:
            raise RuntimeError(f"{method} {path} gave {reply.status}: {content}")
        return json.loads(content)


def path_of(resource: str, namespace: str) -> str:
    version, _, plural = resource.rpartition("/")
    root = "apis" if "/" in version else "api"
    return f"/{root}/{version}/namespaces/{namespace}/{plural}" if namespace else f"/{root}/{version}/{plural}"

"""The authentik-secret job in Kopf, with async handlers and plain dicts. Its own indices stall at this size."""

from __future__ import annotations

import asyncio
import base64
import json
import os
import ssl
from collections import defaultdict
from pathlib import Path
from typing import Any

import aiohttp
import kopf

GROUP = "homelab.mortenolsen.pro"
UNCHECKED = "fieldValidation=Ignore"
KUBECONFIG = json.loads(Path(os.environ["KUBECONFIG"]).read_text())
CLUSTER, TOKEN = KUBECONFIG["clusters"][0]["cluster"], KUBECONFIG["users"][0]["user"]["token"]

secrets: dict[tuple[str, str], dict[str, str]] = {}
connections: dict[tuple[str, str], dict[str, Any]] = {}
readers: dict[tuple[str, str], set[str]] = defaultdict(set)
locks: dict[tuple[str, str], asyncio.Lock] = defaultdict(asyncio.Lock)
shared: dict[str, Any] = {}


@kopf.on.login()
def login(**_: Any) -> Any:
    return kopf.ConnectionInfo(server=CLUSTER["server"], ca_path=CLUSTER["certificate-authority"], token=TOKEN)


@kopf.on.startup()
async def start(settings: Any, **_: Any) -> None:
    settings.posting.enabled = False
    secure = ssl.create_default_context(cafile=CLUSTER["certificate-authority"])
    connector = aiohttp.TCPConnector(ssl=secure, limit=24)
    session = aiohttp.ClientSession(
        CLUSTER["server"], connector=connector, headers={"Authorization": f"Bearer {TOKEN}"}
    )
    shared["session"] = session
    # Kopf does not say when a watch has synced, and a connection that ran before that would write needlessly.
    async with session.get("/api/v1/secrets") as reply:
        for secret in (await reply.json())["items"]:
            secrets[secret["metadata"]["namespace"], secret["metadata"]["name"]] = secret.get("data", {})


@kopf.on.event("", "v1", "secrets")
async def on_secret(event: Any, namespace: Any, name: str, **_: Any) -> None:
    before = secrets.pop((namespace, name), None)
    if event["type"] != "DELETED":
        secrets[namespace, name] = event["object"].get("data", {})
    if secrets.get((namespace, name)) != before:
        for reader in list(readers.get((namespace, name), ())):
            await reconcile(namespace, reader)


@kopf.on.event(GROUP, "v1", "authentikconnections")
async def on_connection(event: Any, namespace: Any, name: str, **_: Any) -> None:
    before = connections.pop((namespace, name), None)
    if event["type"] != "DELETED":
        connections[namespace, name] = connection = event["object"]
        if not before or before["metadata"]["generation"] != connection["metadata"]["generation"]:
            await reconcile(namespace, name)


def read(namespace: str, secret: str, reader: str) -> dict[str, str]:
    readers[namespace, secret].add(reader)
    return secrets.get((namespace, secret), {})


async def patch(path: str, content_type: str, body: dict[str, Any]) -> None:
    headers = {"Content-Type": content_type}
    async with shared["session"].patch(path, data=json.dumps(body), headers=headers, raise_for_status=True) as reply:
        await reply.read()


async def reconcile(namespace: str, name: str) -> None:
    async with locks[namespace, name]:
        if not (connection := connections.get((namespace, name))):
            return
        data = {
            key: base64.b64encode(source.get("value", "").encode()).decode()
            or read(namespace, source.get("secretRef", ""), name).get(source.get("key", ""), "")
            for key, source in connection["spec"].items()
        }
        reason = next((f"Missing{key.title()}" for key in ("name", "url", "token") if not data[key]), "Reconciled")
        output = f"{name}-authentik-server"
        if reason == "Reconciled" and read(namespace, output, name) != data:
            owner = {"apiVersion": f"{GROUP}/v1", "kind": "AuthentikConnection", "name": name, "controller": True}
            metadata = {"name": output, "ownerReferences": [{**owner, "uid": connection["metadata"]["uid"]}]}
            body = {"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data}
            path = f"/api/v1/namespaces/{namespace}/secrets/{output}?fieldManager=kopf&force=true&{UNCHECKED}"
            await patch(path, "application/apply-patch+yaml", body)
            secrets[namespace, output] = data
        ready = {"type": "Ready", "status": str(reason == "Reconciled"), "reason": reason}
        status = {"observedGeneration": connection["metadata"]["generation"], "conditions": [ready]}
        if connection.get("status") != status:
            path = f"/apis/{GROUP}/v1/namespaces/{namespace}/authentikconnections/{name}/status?{UNCHECKED}"
            await patch(path, "application/merge-patch+json", {"status": status})
            connection["status"] = status

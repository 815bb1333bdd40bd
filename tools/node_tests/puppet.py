"""Modules and objects for the puppet, the test plugin in host/e2e/plugins/ that follows its object's script."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

API_VERSION = "test.tenon.dev/v1"
PUPPETS = f"{API_VERSION}/puppets"


def with_version(module: bytes, version: int) -> bytes:
    """A module in which a script's `{version}` is this number."""
    return module.replace(b"puppet-version-0000", b"puppet-version-%04d" % version)


def plugin_spec(namespace: str, grants: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    """Reconciles the Puppets of one namespace."""
    rule = {"apiVersion": API_VERSION, "kind": "Puppet", "status": True, "namespaces": [namespace]}
    return {"reconciles": [rule], "grants": grants}


def puppet(namespace: str, name: str, *script: Sequence[Any]) -> dict[str, Any]:
    metadata = {"name": name, "namespace": namespace}
    return {"apiVersion": API_VERSION, "kind": "Puppet", "metadata": metadata, "spec": {"script": script}}


def config_map(namespace: str, name: str, data: Mapping[str, str]) -> dict[str, Any]:
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name, "namespace": namespace}, "data": data}


def deployment(name: str, image: str) -> dict[str, Any]:
    """One pod that meets the `restricted` Pod Security level."""
    security = {
        "runAsNonRoot": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    container = {"name": "main", "image": image, "securityContext": security}
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": [container]}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}, "spec": spec}

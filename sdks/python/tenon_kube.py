"""Helpers for names, hashes and children.

They give the same results in every Tenon SDK and release, so neither an upgrade nor a move to another language renames
an object or restarts a pod.
"""

from __future__ import annotations

import hashlib
import re

import tenon


def content_hash(*parts: str | bytes) -> str:
    """64 hex digits, for an annotation that restarts pods when their configuration changes.

    The hash also changes when bytes move from one part to the next.
    """
    digest = hashlib.sha256()
    for part in parts:
        content = part.encode() if isinstance(part, str) else part
        digest.update(len(content).to_bytes(8, "big") + content)
    return digest.hexdigest()


def safe_label(text: str) -> str:
    """Turns any text into a DNS label.

    A valid label is returned as it is. Other text is cleaned, shortened and given a hash, so that different texts give
    different labels.
    """
    if re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?", text):
        return text
    kept = re.sub(r"[^A-Za-z0-9]", "-", text).lower()[:52].strip("-")
    return f"{kept}-{content_hash(text)[:10]}".lstrip("-")


def is_child_of(found: tenon.Json, parent: tenon.Json) -> bool:
    """Whether the host annotated `found` as a child of `parent`.

    A copy of a child under another name, namespace or kind does not count.
    """
    metadata, annotations = found["metadata"], found["metadata"].get("annotations") or {}
    parent_ref = [_qualified_kind(parent), parent["metadata"].get("namespace"), parent["metadata"]["name"]]
    own = {
        "tenon.dev/name": f"{metadata.get('namespace', '')}/{metadata['name']}",
        "tenon.dev/kind": _qualified_kind(found),
    }
    is_named = annotations.get("tenon.dev/parent-ref") == "/".join(filter(None, parent_ref))
    return is_named and all(annotations.get(key, value) == value for key, value in own.items())


def _qualified_kind(found: tenon.Json) -> str:
    group = found["apiVersion"].rpartition("/")[0]
    return f"{found['kind']}.{group}" if group else str(found["kind"])

"""Small container images that are made from busybox and a script, since the node can pull none."""

from __future__ import annotations

import hashlib
import io
import json
import platform
import tarfile
from collections.abc import Mapping

ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


def script_image(name: str, busybox: bytes, script: str, files: Mapping[str, str]) -> bytes:
    """An archive in the format of `docker save`. The shell script gets the container's arguments, and is not root."""
    layer = tar({"busybox": busybox, "main.sh": script.encode(), **{path: files[path].encode() for path in files}})
    configuration = {
        "os": "linux",
        "architecture": ARCHITECTURES.get(platform.machine(), platform.machine()),
        "config": {"Entrypoint": ["/busybox", "sh", "-eu", "/main.sh"], "User": "65532:65532"},
        "rootfs": {"type": "layers", "diff_ids": [f"sha256:{hashlib.sha256(layer).hexdigest()}"]},
    }
    manifest = [{"RepoTags": [name], "Config": "image.json", "Layers": ["files.tar"]}]
    documents = {"manifest.json": json.dumps(manifest).encode(), "image.json": json.dumps(configuration).encode()}
    return tar({**documents, "files.tar": layer})


def tar(files: Mapping[str, bytes]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(mode="w", fileobj=buffer) as archive:
        for path, content in files.items():
            entry = tarfile.TarInfo(path)
            entry.mode = 0o555
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return buffer.getvalue()

"""Builds the image with the debug profile, and saves it. Takes the name of the image and the path of its archive."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from generate import ROOT
from processes import exit_on_signals


@contextmanager
def own_image_store() -> Iterator[None]:
    """Gives buildah a store that is thrown away, so that the machine's own images stay as they are."""
    if os.geteuid() != 0 or not shutil.which("buildah"):
        sys.exit("This needs buildah, and root to run the image as the image's own user.")
    with tempfile.TemporaryDirectory(prefix="tenon-image-") as folder:
        settings = Path(folder, "storage.conf")
        settings.write_text(f'[storage]\ndriver = "vfs"\ngraphroot = "{folder}/images"\nrunroot = "{folder}/run"\n')
        os.environ.update(CONTAINERS_STORAGE_CONF=str(settings), BUILDAH_ISOLATION="chroot")
        yield


def main(name: str, archive: Path) -> None:
    exit_on_signals()
    with own_image_store():
        subprocess.run(["make", "image", f"IMAGE={name}", "PROFILE=debug", "BUILDER=buildah"], check=True, cwd=ROOT)
        # buildah refuses to write over an archive.
        archive.unlink(missing_ok=True)
        subprocess.run(["buildah", "push", "--quiet", name, f"docker-archive:{archive}:{name}"], check=True)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))

"""Replacing a file whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, data: bytes, *, secret: bool = False) -> Iterator[None]:
    """The data is safely on disk on entry, and takes the file's place if the body succeeds.

    A symbolic link stays a link, and the file keeps its mode and owner. A new one is private,
    and one that gains a `secret` is closed to all but its owner and group.
    """
    path = path.resolve()
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(descriptor)
        with suppress(FileNotFoundError, PermissionError):
            shutil.copymode(path, draft)
            os.chown(draft, path.stat().st_uid, path.stat().st_gid)
        if secret:
            os.chmod(draft, os.stat(draft).st_mode & 0o770)
        yield
        os.replace(draft, path)
    finally:
        Path(draft).unlink(missing_ok=True)


def replace(path: Path, data: bytes) -> None:
    with replacing(path, data):
        pass

"""Writing a file so that it is either whole or not changed at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A stream whose contents take the place of ``path`` once the block ends without error."""
    with _draft(path) as (stream, draft, target):
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
        stream.close()
        draft.replace(target)


def check_writable(path: PathLike) -> None:
    """Fail now, and not after long work, if `replacing` would."""
    with _draft(path):
        pass


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[BinaryIO, Path, Path]]:
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    if target.exists() and not target.is_file():
        raise OSError(f"Cannot write {path}: it is {'a folder' if target.is_dir() else 'no file'}.")
    if target.exists() and not os.access(target, os.W_OK):
        raise PermissionError(f"Cannot write {path}: it is read-only.")
    try:
        with draft.open("x+b") as stream:
            if target.exists():
                shutil.copymode(target, draft)
            yield stream, draft, target
    except OSError as error:
        missing = isinstance(error, FileNotFoundError | NotADirectoryError)
        reason = "its folder does not exist" if missing else error.strerror or error
        raise type(error)(f"Cannot write {path}: {reason}.") from error
    finally:
        if draft.exists():
            draft.unlink()

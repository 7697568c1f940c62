"""Folders of images or of text files."""

import mimetypes
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from reverie.io import kinds
from reverie.io.documents import Documents
from reverie.io.images import SUFFIXES, THUMBNAIL, Thumbnails, read_image, resized

_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")


def read_folder(folder: Path) -> np.ndarray | Documents:
    """The images, if they are at least half of the files, or else the texts; in order of path."""
    names, _, pictorial = _sorted_out(folder)
    if pictorial:
        return _read_images(folder, names)
    return Documents((read_text(folder / name, name) for name in names), names)


def gather(folder: Path, shape: tuple[int, ...] = THUMBNAIL) -> Thumbnails | Documents:
    """As `read_folder`, but images are resized, and a bad file is only named in a warning."""
    names, others, pictorial = _sorted_out(folder)

    def item(name: str) -> np.ndarray | str | Exception:
        try:
            if not (folder / name).is_file():
                raise OSError(f"{name} is no ordinary file")
            return (
                thumbnail(folder / name, name, shape)
                if pictorial
                else read_text(folder / name, name)
            )
        except (OSError, ValueError) as error:
            return error

    with ThreadPoolExecutor(os.cpu_count() if pictorial else 1) as pool:
        found = dict(zip(names, pool.map(item, names), strict=True))
    items: dict[str, Any] = {n: e for n, e in found.items() if not isinstance(e, Exception)}
    reasons = [str(each) for name, each in found.items() if name not in items]
    reasons += [f"{name} is {'not named as an' if pictorial else 'an'} image" for name in others]
    if not items:
        raise ValueError(f"no file in it can be read: {reasons[0]}")
    for reason in reasons:
        warnings.warn(f"Left out of {folder}: {reason}.", stacklevel=2)
    if garbled := [name for name in items if not pictorial and "\ufffd" in items[name]]:
        some = ", ".join(garbled[:10]) + ", ..." * (len(garbled) > 10)
        warnings.warn(f"Letters that are not UTF-8 are lost from {some}.", stacklevel=2)
    return Thumbnails.of(items) if pictorial else Documents(items.values(), items)


def read_pictures(folder: Path) -> list[np.ndarray]:
    """The images, each in its own size; all in colour, if any is."""
    names, _, pictorial = _sorted_out(folder)
    if not pictorial:
        raise ValueError("it is not a folder of images")
    images = [read_image(folder / name, name) for name in names]
    n_channels = max(each.shape[2] for each in images)
    return [np.broadcast_to(each, (*each.shape[:2], n_channels)) for each in images]


def files_of(folder: Path, suffixes: tuple[str, ...]) -> list[str]:
    """The files of some kinds, unless they are strays among many others."""
    names = _names(folder)
    found = [name for name in names if kinds.suffix(name) in suffixes]
    return found if 5 * len(found) >= len(names) else []


def thumbnail(path: Path, name: str, shape: tuple[int, ...]) -> np.ndarray:
    return resized(read_image(path, name, least=4 * max(shape)), shape)


def _sorted_out(folder: Path) -> tuple[list[str], list[str], bool]:
    """The files of the commoner kind, the others, and whether the first are images."""
    if not (names := _names(folder)):
        raise ValueError("the folder is empty")
    images = [name for name in names if name.lower().endswith(SUFFIXES)]
    texts = [name for name in names if not name.lower().endswith(SUFFIXES)]
    media = ("image", "video", "audio")
    n_texts = sum(not (mimetypes.guess_type(name)[0] or "").startswith(media) for name in texts)
    return (images, texts, True) if len(images) >= max(n_texts, 1) else (texts, images, False)


def _names(folder: Path) -> list[str]:
    def shown(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in _CLUTTER

    def fail(error: OSError) -> None:
        raise type(error)(f"{error.filename}: {error.strerror}")

    names = []
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = filter(shown, folders)
        for link in filter(Path.is_symlink, (Path(parent, each) for each in folders)):
            warnings.warn(f"Left out {link}: it is a link to a folder.", stacklevel=2)
        within = Path(parent).relative_to(folder)
        names += [(within / file).as_posix() for file in files if shown(file)]
    return sorted(names)


def read_text(path: Path, name: str) -> str:
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise type(error)(f"{name}: {error.strerror}") from error
    if text.count("\0") > 0.01 * len(text) or text.startswith("%PDF-"):
        raise ValueError(f"{name} is neither an image nor UTF-8 text")
    return text


def _read_images(folder: Path, names: list[str]) -> np.ndarray:
    first = read_image(folder / names[0], names[0])
    images = np.empty((len(names), *first.shape), np.uint8)
    for number, name in enumerate(names):
        pixels = read_image(folder / name, name) if number else first
        if pixels.shape[:2] != first.shape[:2]:
            sizes = (f"{image.shape[1]} x {image.shape[0]}" for image in (first, pixels))
            raise ValueError(
                f"{names[0]} is {next(sizes)} pixels but {name} is {next(sizes)}; "
                "the images must have one size"
            )
        if pixels.shape[2] > images.shape[3]:  # the first in colour
            images = images.repeat(3, axis=3)
        images[number] = pixels
    return images[..., 0] if images.shape[3] == 1 else images

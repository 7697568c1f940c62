"""Folders of images or of text files."""

import os
from pathlib import Path

import numpy as np

from reverie.io.documents import Documents

_IMAGES = (
    ".png",
    ".jpg",
    ".jpeg",
    ".bmp",
    ".gif",
    ".tif",
    ".tiff",
    ".webp",
    ".pgm",
    ".ppm",
    ".pbm",
)
_CLUTTER = ("thumbs.db", "desktop.ini", "__macosx")


def read_folder(folder: Path) -> np.ndarray | Documents:
    """The images, if they are at least half of the files, or else the texts; in order of path."""
    names = _names(folder)
    if not names:
        raise ValueError("the folder is empty")
    images = [name for name in names if name.lower().endswith(_IMAGES)]
    if 2 * len(images) >= len(names):
        return _read_images(folder, images)
    names = [name for name in names if not name.lower().endswith(_IMAGES)]
    return Documents((_read_text(folder, name) for name in names), names)


def _names(folder: Path) -> list[str]:
    def shown(name: str) -> bool:
        return not name.startswith(".") and name.lower() not in _CLUTTER

    def fail(error: OSError) -> None:
        raise type(error)(f"{error.filename}: {error.strerror}")

    names = []
    for parent, folders, files in os.walk(folder, onerror=fail):
        folders[:] = filter(shown, folders)
        within = Path(parent).relative_to(folder)
        names += [(within / file).as_posix() for file in files if shown(file)]
    return sorted(names)


def _read_text(folder: Path, name: str) -> str:
    try:
        text = (folder / name).read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise type(error)(f"{name}: {error.strerror}") from error
    if text.count("\0") > 0.01 * len(text) or text.startswith("%PDF-"):
        raise ValueError(f"{name} is neither an image nor UTF-8 text")
    return text


def _read_images(folder: Path, names: list[str]) -> np.ndarray:
    first = _read_image(folder, names[0])
    images = np.empty((len(names), *first.shape), np.uint8)
    for number, name in enumerate(names):
        pixels = _read_image(folder, name) if number else first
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


def _read_image(folder: Path, name: str) -> np.ndarray:
    """Upright pixels, with one channel or three."""
    from PIL import Image, ImageOps

    try:
        with Image.open(folder / name) as file:
            # A camera's JPEG may carry a preview as a second frame.
            if getattr(file, "n_frames", 1) > 1 and file.format != "MPO":
                raise ValueError("it holds several frames")
            image = ImageOps.exif_transpose(file)
            # Pillow's own conversion would clip these.
            if image.mode.startswith("I;16") or (image.mode, file.format) == ("I", "PPM"):
                return np.atleast_3d(np.asarray(image) >> 8)
            if image.mode in ("I", "F"):
                raise ValueError("its pixels have 32 bits")
    except (OSError, ValueError, Image.DecompressionBombError) as error:
        raise ValueError(f"{name} does not open as one image ({error})") from error
    mode = image.mode
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    image = image.convert("L" if mode in ("1", "L", "LA") else "RGB")
    pixels = np.atleast_3d(np.asarray(image))
    return pixels[..., :1] if mode == "P" and (pixels == pixels[..., :1]).all() else pixels

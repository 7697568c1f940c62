"""Image files as pixels, and pixels in another size."""

from pathlib import Path
from typing import Any

import numpy as np

SUFFIXES = tuple(f".{each}" for each in "png jpg jpeg bmp gif tif tiff webp pgm ppm pbm".split())  # noqa: SIM905
THUMBNAIL = (32, 32, 3)


class Thumbnails(np.ndarray):
    """Images of one shape, with the ``names`` of their files. A part of them has no names."""

    names: list[str]

    @classmethod
    def of(cls, images: dict[str, np.ndarray]) -> "Thumbnails":
        stacked = np.stack([*images.values()]).view(cls)
        stacked.names = list(images)
        return stacked


def read_image(path: Path, name: str, least: int | None = None) -> np.ndarray:
    """Upright pixels, with one channel or three.

    If a preview with sides of at ``least`` so many will do, so does the first of several frames.
    """
    from PIL import Image, ImageOps

    try:
        with Image.open(path) as file:
            if least:
                file.draft(None, (least, least))
            # A camera's JPEG may carry a preview as a second frame.
            elif getattr(file, "n_frames", 1) > 1 and file.format != "MPO":
                raise ValueError("it holds several frames")
            return pixels_of(ImageOps.exif_transpose(file), file.format)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ValueError(f"{name} does not open as one image ({error})") from error


def pixels_of(image: Any, file_format: str | None = None) -> np.ndarray:
    """Of a Pillow image, on white paper."""
    from PIL import Image

    mode = image.mode
    # Pillow's own conversion would clip these.
    if mode.startswith("I;16") or (mode, file_format) == ("I", "PPM"):
        return np.atleast_3d(np.asarray(image) >> 8).astype(np.uint8)
    if mode in ("I", "F"):
        raise ValueError("its pixels have 32 bits")
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    pixels = np.atleast_3d(np.asarray(image.convert("L" if mode in ("1", "L", "LA") else "RGB")))
    return pixels[..., :1] if mode == "P" and (pixels == pixels[..., :1]).all() else pixels


def resized(image: Any, shape: tuple[int, ...]) -> np.ndarray:
    """Bytes or a Pillow image, stretched to a height and width; in colour if there is a third."""
    from PIL import Image

    if isinstance(image, np.ndarray):
        if image.dtype != np.uint8 or image.shape[2:] not in [(), (1,), (2,), (3,), (4,)]:
            raise ValueError(
                "Images that must be resized are bytes of shape (height, width) or "
                f"(height, width, colours), not {image.dtype} of shape {image.shape}."
            )
        image = Image.fromarray(image[..., 0] if image.shape[2:] == (1,) else image)
    pixels = pixels_of(image)
    whole = Image.fromarray(pixels if pixels.shape[2] == 3 else pixels[..., 0])
    small = whole.resize((shape[1], shape[0]), Image.Resampling.BILINEAR, reducing_gap=3)
    return np.asarray(small.convert("RGB" if shape[2:] == (3,) else "L")).reshape(shape)


def of_one_shape(X: Any, shape: tuple[int, ...] | None = None) -> Any:
    """Images in that shape, or as thumbnails if theirs differ. Other data are left as they are."""
    coloured = shape and getattr(X, "ndim", 0) == 3 and X.shape[2] in (3, 4) and shape[1] > 4
    if shape and (coloured or hasattr(X, "getbands") or getattr(X, "shape", None) == shape):
        X = [X]  # one image
    listed = isinstance(X, list | tuple) and len(X) > 0
    if listed and all(hasattr(e, "getbands") or getattr(e, "ndim", 0) in (2, 3) for e in X):
        shapes = {getattr(each, "shape", None) for each in X}
        if len(shapes) > 1 or None in shapes:
            return np.stack([resized(each, shape or THUMBNAIL) for each in X])
        X = np.stack(X)
    if shape and isinstance(X, np.ndarray) and X.ndim > 2 and X.shape[1:] != shape:
        return np.stack([resized(each, shape) for each in X])
    return X

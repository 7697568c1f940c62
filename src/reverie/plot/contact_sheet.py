"""The results of a search among image files, as one picture."""

import warnings
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageOps

from reverie.io.atomic import PathLike, replacing
from reverie.io.images import read_image

_SIDE, _GAP, _CAPTION, _ACROSS = 128, 8, 28, 10
_MOST_TILES = 2000


def save_contact_sheet(
    path: PathLike, queries: Sequence[PathLike], results: Sequence[Sequence[tuple[PathLike, int]]]
) -> None:
    """Write a PNG file: each query on the left of its results, which are files with distances."""
    tiles, row = [], 0
    for query, own in zip(queries, results, strict=True):
        tiles.append((row, 0, Path(query), "query"))
        for at, (file, distance) in enumerate(own):
            tiles.append(
                (row + at // _ACROSS, 1 + at % _ACROSS, Path(file), f"distance {distance}")
            )
        row = tiles[-1][0] + 1
    if len(tiles) > _MOST_TILES:
        raise ValueError(f"A contact sheet holds {_MOST_TILES:,} images, not {len(tiles):,}.")
    width, height = _SIDE + _GAP, _SIDE + _CAPTION + _GAP
    size = 3 * _GAP + width * (1 + max(each[1] for each in tiles)), _GAP + height * row
    pen = ImageDraw.Draw(sheet := Image.new("RGB", size, "white"))
    for row, column, file, caption in tiles:
        left, top = _GAP + column * width + 2 * _GAP * (column > 0), _GAP + row * height
        sheet.paste(_tile(file), (left, top))
        pen.text((left, top + _SIDE + 2), f"{ascii(file.name)[1:-1][-22:]}\n{caption}", "black")
    with replacing(path) as stream:
        sheet.save(stream, "png")


def _tile(file: Path) -> Image.Image:
    try:
        pixels = read_image(file, str(file), least=_SIDE)
    except ValueError as error:
        warnings.warn(f"The contact sheet has a grey square where {error}.", stacklevel=3)
        return Image.new("RGB", (_SIDE, _SIDE), "lightgrey")
    image = Image.fromarray(pixels.repeat(3 // pixels.shape[2], axis=2))
    fitted = (max(round(side * _SIDE / max(image.size)), 1) for side in image.size)
    return ImageOps.pad(image.resize((next(fitted), next(fitted))), (_SIDE, _SIDE), color="white")

"""The command line's side of models of pairs of images, and `analogy`."""

import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

import reverie
from reverie.cli.common import ModelFile, method, prepare
from reverie.io import kinds
from reverie.io.folders import files_of
from reverie.io.images import SUFFIXES as IMAGES
from reverie.io.images import read_image
from reverie.io.writers import SUFFIXES, write

After = Annotated[
    Path | None, Parameter(help="For a gated RBM: the images that follow those of the data.")
]


def takes_pairs(estimator: Any) -> bool:
    return hasattr(estimator, "analogy") or hasattr(estimator, "perceive")


def second_images(
    estimator: Any, before: Path | None, after: Path | None, output: Path | None
) -> tuple[Any, ...]:
    """The further argument that a model of pairs takes, or none for another model."""
    if takes_pairs(estimator) != (after is not None):
        need = "takes no --after" if after else "takes pairs; give the second images with --after"
        raise ValueError(f"A {type(estimator).__name__} {need}.")
    prepare(output, after, suffixes=None)
    _check_partners(before, after)
    return () if after is None else (_images(after),)


def _check_partners(*folders: Path | None) -> None:
    """Files are paired in order. If their names begin alike and then differ, one is missing."""
    if all(each is not None and each.is_dir() for each in folders):
        pairs = list(zip(*(files_of(each, IMAGES) for each in folders if each), strict=False))
        odd = [pair for pair in pairs if pair[0] != pair[1]]
        if odd and len(odd) < len(pairs):
            raise ValueError("{} would be paired with {}; is an image missing?".format(*odd[0]))


def _images(path: Path) -> Any:
    if not path.name.lower().endswith(IMAGES):
        return reverie.read(path)
    pixels = read_image(path, str(path))[None]
    return pixels[..., 0] if pixels.shape[-1] == 1 else pixels


def score(estimator: Any, *images: Any, output: Path | None) -> None:
    scores = method(estimator, "score_samples")(*images)
    if output is not None:
        write(output, scores)
    print(f"{scores.mean():.4f}")
    print("nats per second image, given the first", file=sys.stderr)


def analogy(
    model: ModelFile,
    before: Path,
    after: Path,
    new: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
) -> None:
    """Change new images in the way that a pair changed.

    Parameters
    ----------
    before
        The first images of the pairs: an array, a folder, or one image.
    after
        The second images. There is a pair for each new image, or one for all.
    new
        The images to change.
    output
        A file such as .npy, or .png. By default, standard output.
    """
    prepare(output, model, before, after, new, suffixes=(*SUFFIXES, ".png"))
    _check_partners(before, after)
    images = method(reverie.load(model), "analogy")(*map(_images, (before, after, new)))
    if output is not None and kinds.suffix(output) == ".png":
        reverie.plot.save_images(output, images)
    else:
        write(output, np.asarray(images))

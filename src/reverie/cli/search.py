"""The commands that index a folder and search it."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from cyclopts import Parameter

import reverie
from reverie.cli.common import check_model_name, prepare, read_items
from reverie.encoding.rows import blaming
from reverie.io import folders, images, kinds
from reverie.io.documents import Documents, names_of
from reverie.io.extras import require
from reverie.io.writers import SUFFIXES, write


def index(
    folder: Path,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    n_bits: int | None = None,
    model: Path | None = None,
    max_time: float | None = None,
    seed: int | None = None,
    quiet: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Learn codes for a folder of texts or of images, and index them.

    Parameters
    ----------
    folder
        Text files or images, in subfolders too; or a data file, whose rows are the items.
    output
        The index to write, such as photos.rvr.
    n_bits
        Length of a code. By default 256.
    model
        A hasher or an index whose codes to use, in place of learning new ones.
    max_time
        Seconds after which training ends.
    seed
        The same seed gives the same codes.
    quiet
        Show no progress.
    """
    check_model_name(output)
    prepare(output, folder, model, suffixes=None)
    require("faiss", "search")
    if model is None:
        bits = 256 if n_bits is None else n_bits
        hasher = reverie.SemanticHasher(bits, max_time=max_time, random_state=seed)
        hasher._validate_params()
    elif n_bits is not None or max_time is not None:
        raise ValueError("With --model nothing is learned, so it takes no --n-bits or --max-time.")
    else:
        hasher = getattr(loaded := reverie.load(model), "hasher_", loaded)
        if not isinstance(hasher, reverie.SemanticHasher):
            raise ValueError(f"{model} holds no hasher.")
    items = read_items(folder, None, hasher)
    with blaming(folder):
        built = reverie.HashIndex(hasher, random_state=seed, verbose=not quiet).add(items)
    built.folder_ = str(folder.resolve()) if folder.is_dir() else None
    built.set_params(verbose=0).save(output)
    if not quiet:
        print(f"Wrote {output}: {len(built):,} items of {built.n_bits_} bits", file=sys.stderr)


def search(
    index: Path,
    query: Annotated[str, Parameter(allow_leading_hyphen=False)],
    /,
    *,
    k: Annotated[int | None, Parameter(name=["-k", "--k"])] = None,
    radius: int | None = None,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    folder: Path | None = None,
) -> None:
    """List the items of an index that are most like a query.

    Parameters
    ----------
    index
        A file written by the command index.
    query
        Some words in quotes, a text file, an image, a folder of either, or a data file of rows.
    k
        The most results for each query. By default 10, or all within the radius.
    radius
        List only items that differ from the query in at most so many bits.
    output
        A table such as .csv, or .png for a contact sheet of images. By default, standard output.
    folder
        Where the contact sheet finds the images, if they have moved.
    """
    import pandas as pd

    source = Path(query) if os.path.exists(query) else None  # noqa: PTH110 (words may be too long)
    prepare(output, index, source, suffixes=(*SUFFIXES, ".png"))
    if k is not None and k < 1:
        raise ValueError(f"-k must be at least 1, not {k}.")
    found = reverie.load(index)
    if (hasher := getattr(found, "hasher_", None)) is None:
        raise ValueError(f"{index} is no index with a hasher; `reverie index` makes one.")
    sheet = output is not None and kinds.suffix(output) == ".png"
    if sheet and not (hasher._image_shape and (folder or found.folder_)):
        raise ValueError(f"A contact sheet needs an index of a folder of images; {index} is none.")
    items, names = _queries(query, source, hasher)
    with blaming(source or "The query"):
        if radius is None:
            hits = list(zip(*found.search(items, k or 10), strict=True))
        else:
            hits = [(each.distances[:k], each.ids[:k]) for each in found.within(items, radius)]
    for at in hasher._wordless(hasher._rows(items)):
        hits[at] = (hits[at][0][:0], hits[at][1][:0])
    if output is not None and sheet:
        where = folder or Path(found.folder_)
        if os.path.relpath(output.resolve(), where.resolve()) in set(
            map(os.path.normpath, found.names_)
        ):
            raise ValueError(f"Cannot write {output}: it is an indexed image.")
        paths = [Path(query, name) if Path(query).is_dir() else Path(query) for name in names]
        results = [[(where / found.names_[i], d) for d, i in zip(*e, strict=True)] for e in hits]
        return reverie.plot.save_contact_sheet(output, paths, results)
    distances, ids = map(np.concatenate, zip(*hits, strict=True))
    table = pd.DataFrame({"name": found.names_[ids], "distance": distances})
    if len(hits) > 1:
        table.insert(0, "query", np.repeat(names, [len(each) for each, _ in hits]))
    return write(output, table)


def _queries(typed: str, source: Path | None, hasher: Any) -> tuple[Any, list[str]]:
    """The items, and their names."""
    worded = hasher._form.kind == "text"
    if source is None:
        filed = typed.lower().endswith((".txt", ".md", *images.SUFFIXES))
        if not worded or (filed and ("/" in typed or " " not in typed)):
            raise ValueError(f"Cannot read {typed}: there is no such file.")
        return Documents([typed], [f"{typed:.60}"]), [typed]
    if source.is_file() and source.name.lower().endswith(images.SUFFIXES):
        if hasher._image_shape is None:
            raise ValueError(f"{source} is an image, but the index is not one of images.")
        return folders.thumbnail(source, typed, hasher._image_shape)[None], [typed]
    if source.is_file() and worded:
        return Documents([folders.read_text(source, typed)], [typed]), [typed]
    if hasher._image_shape and kinds.suffix(source) in (".txt", ".md"):
        raise ValueError(f"{source} is a text, but the index is one of images.")
    if source.is_dir():
        print(f"Searching for each file in the folder {source}", file=sys.stderr)
    items = read_items(source, None, hasher)
    return items, names_of(items) or list(map(str, range(items.shape[0])))

"""Texts that remember where they came from."""

from collections.abc import Iterable


class Documents(list[str]):
    """A list of texts, each with a name.

    Parameters
    ----------
    texts : iterable of str
        One string for each document.
    names : iterable of str, optional
        By default, each document's number from 1.

    Attributes
    ----------
    names : list of str
        For documents read from a folder, their paths within it.
    """

    def __init__(self, texts: Iterable[str], names: Iterable[str] | None = None) -> None:
        if isinstance(texts, str):
            raise TypeError("Documents takes a list of texts, not one string.")
        super().__init__(texts)
        self.names = list(map(str, range(1, len(self) + 1) if names is None else names))
        if len(self.names) != len(self):
            raise ValueError(f"There are {len(self.names)} names for {len(self)} documents.")


def names_of(items: object) -> list[str] | None:
    """Of documents, thumbnails or sequences; not a frame's column that happens to be called so."""
    return names if isinstance(names := getattr(items, "names", None), list) else None

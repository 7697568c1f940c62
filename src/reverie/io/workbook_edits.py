"""Changing some cells of a workbook.

This edits the sheet's XML, because a workbook that a library loads and saves loses the results of
its formulas, and whatever else that library does not know, such as shapes.
"""

import posixpath
import zipfile
from typing import IO, Any
from xml.dom import minidom

from openpyxl.utils import column_index_from_string, get_column_letter

Changes = dict[int, dict[int, Any]]  # by row and column, from 0


def edit_workbook(source: IO[bytes], output: IO[bytes], name: str, changes: Changes) -> None:
    """Copy a workbook, with new values in these cells of the named sheet."""
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(output, "w") as new:
        book = minidom.parseString(old.read("xl/workbook.xml"))
        links = minidom.parseString(old.read("xl/_rels/workbook.xml.rels"))
        link = _element(book, "sheet", "name", name).getAttribute("r:id")
        target = _element(links, "Relationship", "Id", link).getAttribute("Target")
        part = posixpath.join("xl", target).lstrip("/")
        sheet = minidom.parseString(old.read(part))
        line = -1
        for row in sheet.getElementsByTagNameNS("*", "row"):
            line = int(row.getAttribute("r") or line + 2) - 1
            if line in changes:
                _edit_row(row, line, changes[line])
        for settings in book.getElementsByTagNameNS("*", "calcPr"):
            settings.setAttribute("fullCalcOnLoad", "1")  # formulas may use the new values
        edited = {part: sheet.toxml("utf-8"), "xl/workbook.xml": book.toxml("utf-8")}
        for member in old.infolist():
            new.writestr(member, edited.get(member.filename) or old.read(member))


def _element(document: Any, tag: str, attribute: str, value: str) -> Any:
    elements = document.getElementsByTagNameNS("*", tag)
    return next(element for element in elements if element.getAttribute(attribute) == value)


def _edit_row(row: Any, line: int, values: dict[int, Any]) -> None:
    def element(tag: str, child: Any = None) -> Any:
        made = row.ownerDocument.createElement(row.tagName.removesuffix("row") + tag)
        if child is not None:
            made.appendChild(child)
        return made

    cells, place = {}, -1
    for cell in row.getElementsByTagNameNS("*", "c"):
        letters = cell.getAttribute("r").rstrip("0123456789")
        place = column_index_from_string(letters) - 1 if letters else place + 1
        cells[place] = cell
    for place, value in values.items():
        address = f"{get_column_letter(place + 1)}{line + 1}"
        if place not in cells:
            following = min((other for other in cells if other > place), default=-1)
            cells[place] = row.insertBefore(element("c"), cells.get(following))
        cell = cells[place]
        if cell.getElementsByTagNameNS("*", "f"):
            raise ValueError(
                f"the gap in {address} is a formula, which filling would destroy; "
                "clear that cell, or write to .csv"
            )
        while cell.firstChild:
            cell.removeChild(cell.firstChild)
        kind = "inlineStr" if isinstance(value, str) else "b" if isinstance(value, bool) else "n"
        text = row.ownerDocument.createTextNode(str(int(value) if kind == "b" else value))
        cell.setAttribute("r", address)
        cell.setAttribute("t", kind)
        cell.appendChild(
            element("is", element("t", text)) if kind == "inlineStr" else element("v", text)
        )

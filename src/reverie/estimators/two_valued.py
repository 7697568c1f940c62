"""Reading data in which every column has two values."""

from dataclasses import replace
from typing import Any

from reverie.encoding.rows import Rows
from reverie.encoding.switches import Switches
from reverie.forms.arrays import Plain
from reverie.forms.base import Form
from reverie.forms.kinds import form_of

_USUAL_PAIRS = ([False, True], [0, 1], [0.0, 1.0], ["no", "yes"], ["No", "Yes"])


def two_valued(X: Any, grey: bool = False) -> tuple[Form, Switches, Rows]:
    """The form, encoding and checked rows of training data, which may be ``grey`` images."""
    form: Any = form_of(X, "auto")
    if form.kind not in ("array", "table"):
        raise ValueError("This model takes columns of two values, and not sequences or texts.")
    if isinstance(form, Plain) or form.uniform:
        rows = form.rows(X)
        encoding = Switches.on(rows, grey)
    else:
        form = _paired(form)
        rows = form.rows(X)
        constant = [at for at, column in enumerate(form.modelled) if len(column.labels) == 1]
        encoding = Switches(rows.n_columns, labelled=True, constant=constant)
    if rows.extent.missing == 1:
        raise ValueError("Every value is missing.")
    encoding.check(rows)
    return form, encoding, rows


def _paired(table: Any) -> Any:
    """A column that shows only one of a familiar pair of labels is given the other too."""
    for column in table.modelled:
        if column.labels is None or len(column.labels) > 2:
            shown = f" ({', '.join(map(str, column.labels[:3]))})" if column.labels else ""
            raise ValueError(
                f"Column {column.name!r} has more than two values{shown}. "
                "Leave it out, or use an RBM, which takes any table."
            )
    pairs = dict.fromkeys(tuple(c.labels) for c in table.modelled if len(c.labels) == 2)

    def completed(column: Any) -> Any:
        if not column.modelled or len(column.labels) == 2:
            return column
        for pair in [column.categories] if column.categories else [*pairs, *_USUAL_PAIRS]:
            if len(pair) == 2 and repr(column.labels[0]) in map(repr, pair):  # True is not 1
                return replace(column, labels=list(pair))
        return column

    return replace(table, columns=[completed(column) for column in table.columns])

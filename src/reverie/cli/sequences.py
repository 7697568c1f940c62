"""The commands for models of alignments."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import reverie
from reverie.cli.common import ModelFile, Output, opened, prepare, read
from reverie.encoding.rows import blaming
from reverie.io.writers import write


def mutations(
    model: ModelFile,
    wild_type: Annotated[Path, Parameter(help="An alignment that begins with the wild type.")],
    /,
    *,
    output: Output = None,
    mutants: Path | None = None,
    column: str = "mutant",
) -> None:
    """Predict the effects of mutations, as changes in log-likelihood.

    Parameters
    ----------
    mutants
        A table of mutants such as H24A or H24A:L30V, to which a column of effects is added.
        By default, every single substitution.
    column
        The column of that table that names the mutants.
    """
    prepare(output, mutants, suffixes=None)
    estimator, wild = opened(model, wild_type, output, None)
    if mutants is None:
        with blaming(wild_type):
            return write(output, reverie.mutation_effects(estimator, wild).reset_index())
    table = read(mutants)
    with blaming(mutants):
        names = {str(name).casefold(): name for name in getattr(table, "columns", [])}
        if column.casefold() not in names and list(names) != ["0"]:
            raise ValueError(f"there is no column named {column!r}; name one with --column.")
        if "effect" in names:
            raise ValueError("it has a column named 'effect' already; rename that.")
        effects = reverie.mutation_effects(estimator, wild, table[names.get(column.casefold(), 0)])
    return write(output, table.assign(effect=effects.to_numpy()))


def contacts(
    model: ModelFile,
    alignment: Annotated[Path, Parameter(help="The family, such as the training alignment.")],
    /,
    *,
    output: Output = None,
    separation: int = 5,
) -> None:
    """List pairs of sites, those likeliest to touch first.

    Parameters
    ----------
    separation
        The least distance along the sequence.
    """
    estimator, sequences = opened(model, alignment, output, None)
    with blaming(alignment):
        write(output, reverie.contact_scores(estimator, sequences, separation=separation))


def logos(
    model: ModelFile,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("logos.png"),
    n_units: Annotated[int, Parameter(alias="-n")] = 6,
) -> None:
    """Draw the weights of the strongest hidden units as sequence logos.

    Parameters
    ----------
    output
        A .png, .svg or .pdf file.
    n_units
        How many units.
    """
    prepare(output, model, suffixes=(".png", ".svg", ".pdf"))
    reverie.plot.save_logos(output, reverie.load(model), n_units)

"""The command line. It only reads files, calls estimators and writes files."""

import argparse
import gc
import os
import sys
import warnings
from collections.abc import Sequence
from typing import Any

from cyclopts import App, CycloptsError

from reverie import __version__

# A command's module is imported only when it runs, so `--help` and `info` do not wait for JAX.
_COMMANDS = {
    "demo": ("demo", "Train on scikit-learn's digits, and write a model and a report."),
    "fit": ("fit", "Train a model on a data file."),
    "transform": ("apply", "Compute each row's features."),
    "score": ("apply", "Compute the log-likelihood of the rows, or the quality of predictions."),
    "reconstruct": ("apply", "Pass the rows through an autoencoder's codes."),
    "impute": ("apply", "Fill the missing cells."),
    "predict": ("predict", "Predict a model's targets, or a discrete column from the others."),
    "suspects": ("predict", "List the rows whose labels are probably wrong."),
    "recall": ("apply", "Recall a Hopfield network's patterns from probes."),
    "sample": ("draw", "Draw new rows, or a new sequence, from a model."),
    "forecast": ("series", "Forecast the frames that follow a sequence, with intervals."),
    "analogy": ("pairs", "Change images in the way that a pair of images changed."),
    "report": ("draw", "Write an HTML page about a model."),
    "index": ("search", "Learn codes for a folder of texts or of images, and index them."),
    "search": ("search", "List the items of an index that are most like a query."),
    "mutations": ("sequences", "Predict the effects of mutations."),
    "contacts": ("sequences", "List the pairs of sites that are likeliest to touch."),
    "logos": ("sequences", "Draw hidden units as sequence logos."),
    "info": ("info", "Describe a model file."),
}


def run() -> int:
    """The process's entry point."""
    # JAX and SciPy create a million lasting objects. Collecting among them less often while they
    # load, and not at all on the way out, saves a tenth of a short command.
    gc.set_threshold(200_000)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    app = App(
        name="reverie",
        help="Energy-based and unsupervised deep learning.",
        version=__version__,
        help_format="plaintext",
        result_action="return_value",
    )
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    try:
        for order, (name, (module, summary)) in enumerate(_COMMANDS.items()):
            fitting = name == "fit" and arguments[:1] == [name]
            command = _fit_command(arguments) if fitting else f"reverie.cli.{module}:{name}"
            app.command(command, name=name, help=summary, sort_key=order)
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _tell("warning", message)
            app(arguments, exit_on_error=False, print_error=False)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KeyboardInterrupt:
        _tell("error", "interrupted")
        return 130
    except (CycloptsError, ValueError, OSError, MemoryError, ImportError) as error:
        _tell("error", error)
        return 2 if isinstance(error, CycloptsError) else 1
    return 0


def _fit_command(arguments: list[str]) -> Any:
    """Its options are those of the model that the arguments name."""
    from reverie.cli.fit import fit_command
    from reverie.cli.options import usual_model

    peek = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    peek.add_argument("--model", nargs="?")
    found, others = peek.parse_known_args(arguments[1:])
    return fit_command(found.model or usual_model(*others))


def _tell(level: str, message: object) -> None:
    print(f"reverie: {level}: {' '.join(str(message).split())}", file=sys.stderr)

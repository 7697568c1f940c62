"""The `info` command, which needs no JAX."""

from pathlib import Path

from reverie.io.model_file import read_model


def info(model: Path, /) -> None:
    """Describe a model file.

    Parameters
    ----------
    model
        A model file, written by fit.
    """
    description, _ = read_model(model)
    settings = description["parameters"].items()
    facts = {
        "Model": description["estimator"],
        **description["summary"],
        "Settings": ", ".join(f"{k}={v}" for k, v in settings if v not in (None, "auto")),
        "Written by": "reverie {written_by}, format {format_version}".format_map(description),
    }
    for label, value in facts.items():
        print(f"{label + ':':<15} {value}")

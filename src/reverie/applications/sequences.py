"""What a model of an alignment tells of mutations and contacts."""

import re
import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from reverie.estimators import rbm_compiled as compiled
from reverie.estimators.rbm import RBM
from reverie.forms.residues import Residues
from reverie.io.alignment import Alignment

_MUTATION = re.compile(r"([A-Z-])(\d+)([A-Z-])")
_N_AVERAGED = 5000


def residues(model: Any) -> Residues:
    check_is_fitted(model)
    if not isinstance(model, RBM) or not isinstance(model._form, Residues):
        raise ValueError("This needs an RBM that was trained on an alignment.")
    return model._form


def mutation_effects(
    model: Any, wild_type: str | Alignment, mutants: Iterable[str] | None = None
) -> pd.Series:
    """How much each mutant's log-likelihood exceeds the wild type's; harmful ones are negative.

    Parameters
    ----------
    model : RBM
        Trained on an alignment.
    wild_type : str or Alignment
        An aligned sequence, or an alignment that begins with it.
    mutants : iterable of str, optional
        Such as ``"H24A"`` or ``"H24A:L30V"``, by the residue numbers of the training alignment.
        One that touches an insertion gets NaN. By default, every single substitution.
    """
    form = residues(model)
    wild = form.alignment(wild_type)[:1]
    if mutants is None:
        pairs = zip(form.positions, wild[0], strict=True)
        mutants = [
            f"{old}{at}{new}" for at, old in pairs for new in form.letters[:-1] if new != old
        ]
    names = [mutants] if isinstance(mutants, str) else list(mutants)
    codes, modelled = np.repeat(wild.codes, len(names) + 1, axis=0), np.ones(len(names), bool)
    sites = {position: site for site, position in enumerate(form.positions)}
    for row, name in enumerate(names):
        for part in re.split(r"[\s:,;+/]+", str(name).strip().upper()):
            if not (found := _MUTATION.fullmatch(part)) or found[3] not in form.letters:
                raise ValueError(
                    f"The mutant {name!r} is not written like H24A, in {form.letters}."
                )
            if (site := sites.get(int(found[2]))) is None:
                modelled[row] = False
            elif wild[0][site] != found[1]:
                raise ValueError(
                    f"The mutant {name!r} does not fit the wild type, "
                    f"which has {wild[0][site]} at {found[2]}."
                )
            else:
                codes[row, site] = form.letters.index(found[3])
    if not modelled.all():
        warnings.warn(
            f"{(~modelled).sum():,} mutants, such as {names[modelled.argmin()]}, are at positions "
            f"that the model lacks; it has {form.positions[0]} to {form.positions[-1]}.",
            stacklevel=2,
        )
    energies = model.free_energy(Alignment.from_codes(codes, form.letters))
    effects = np.where(modelled, energies[-1] - energies[:-1], np.nan)
    return pd.Series(effects, pd.Index(names, name="mutant"), name="effect")


def contact_scores(model: Any, alignment: Any, *, separation: int = 5) -> pd.DataFrame:
    """Pairs of sites at least ``separation`` apart, those likeliest to touch first.

    A score is the norm of the pair's effective couplings over the letters other than the gap, to
    second order in the weights, less the average product correction.
    """
    form = residues(model)
    rows = model._rows(alignment)
    weights = form.weights(rows, model.max_identity)
    shares = None if weights is None else weights / weights.sum()
    chosen = np.random.default_rng(0).choice(len(rows), _N_AVERAGED, p=shares)
    variances = model._apply(compiled.hidden_variances, type(rows)(rows[chosen])).mean(0)
    scaled = model.components_[..., :-1] * np.sqrt(variances)[:, None, None]
    scaled = (scaled - scaled.mean(-1, keepdims=True)).astype(np.float32)
    n_hidden, n_sites, n_letters = scaled.shape
    norms = np.zeros((n_sites, n_sites))
    for site in range(n_sites - 1):
        couplings = scaled[:, site].T @ scaled[:, site + 1 :].reshape(n_hidden, -1)
        norms[site, site + 1 :] = np.sqrt(np.square(couplings).sum(0).reshape(-1, n_letters).sum(1))
    norms += norms.T
    scores = norms - np.outer(norms.sum(0), norms.sum(0)) / max(norms.sum(), 1e-30)
    positions = np.array(form.positions)
    first, second = np.nonzero(positions - positions[:, None] >= max(separation, 1))
    pairs = {"first": positions[first], "second": positions[second], "score": scores[first, second]}
    return pd.DataFrame(pairs).sort_values("score", ascending=False, ignore_index=True)

"""What a fitted Boltzmann machine does in its own way: scores, features and its couplings."""

from collections.abc import Iterator
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_scalar
from sklearn.utils.validation import check_is_fitted

from reverie.encoding.rows import Rows
from reverie.encoding.switches import Switches
from reverie.estimators.base import RandomState, check_count
from reverie.estimators.boltzmann_learned import PairwiseLearned, completions
from reverie.estimators.machine import MAX_CELLS, Machine
from reverie.estimators.rbm_parameters import single
from reverie.estimators.scored import Scored
from reverie.io.model_file import Arrays, Description
from reverie.likelihood.bounds import LogPartition
from reverie.likelihood.gaps import Posterior
from reverie.models.boltzmann import to_bits
from reverie.sampling.pairwise import Pairwise
from reverie.training.batches import Indices
from reverie.units import Bernoulli

if TYPE_CHECKING:
    import pandas as pd


class FittedBoltzmannMachine(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Machine, Scored):
    _learned: PairwiseLearned

    def strongest_couplings(self, n: int | None = 10) -> "pd.DataFrame":
        """The ``n`` largest couplings by size, or all of them, in a frame.

        Its columns are "first" and "second", which are `unit_names_`, and "coupling".
        """
        import pandas as pd  # slow to import

        check_is_fitted(self)
        check_count(n, "n", 1)
        first, second = np.triu_indices(len(self.biases_), 1)
        order = np.argsort(-abs(self.couplings_[first, second]), kind="stable")[:n]
        first, second, names = first[order], second[order], np.array(self.unit_names_, object)
        pairs = {"first": names[first], "second": names[second]}
        return pd.DataFrame(pairs | {"coupling": self.couplings_[first, second]})

    def transform(self, X: Any) -> NDArray[np.floating]:
        """The mean of each hidden unit, given the cells of each row that are present.

        With no hidden units, it is the mean of each column's unit given the rest of its row.
        """
        rows, model = self._rows(X), self._model()
        out = np.empty((len(rows), self._n_features_out), rows.float_type)
        for chunk, (_, hidden, visible) in self._posteriors(rows, np.arange(len(rows))):
            out[chunk] = (
                hidden if hidden.size else expit(model.units.bias + visible @ model.couplings)
            )
        return 2 * out - 1 if self.visible_ == "spin" else out

    def free_energy(self, X: Any) -> NDArray[np.float64]:
        """Each row's ``-log p(row) - log Z``, with hidden units and missing cells summed out."""
        return self._free_energies(self._rows(X))

    def score_samples(self, X: Any) -> NDArray[np.float64]:
        """The normalised log-likelihood, in nats, of the cells of each row that are present."""
        return self._scores(self._rows(X))

    def log_partition(
        self, method: Literal["auto", "exact", "ais"] = "auto", **effort: int | None
    ) -> LogPartition:
        """Log Z with a 95% interval: by default exact up to 24 units, and else by two-way AIS.

        ``n_chains`` and ``n_temperatures`` are as for an RBM.
        """
        return super().log_partition(method, **effort).shifted(self._as_bits()[2])

    def impute(
        self, X: Any, n_draws: int | None = None, *, random_state: RandomState = None
    ) -> Any:
        """A copy of ``X`` in which each missing cell has its likelier value.

        With ``n_draws``, a list of so many copies, each filled with a fresh draw.
        """
        if n_draws is None:
            return super().impute(X)
        rows = self._rows(X)
        which, path = self._encoding.incomplete(rows), self._learned.located(self._model())[0]
        most = MAX_CELLS // max(len(which) * rows.n_columns, 1)
        check_scalar(n_draws, "n_draws", Integral, min_val=1, max_val=most)
        seed, block = self._seed(random_state), rows[which]
        drawn = np.empty((n_draws * len(which), rows.n_columns), np.float32)
        for chunk in self._chunks(np.arange(len(drawn))):
            values = self._learned.values(block[chunk % len(which)])
            found = completions((*seed, int(chunk[0])), path, values, salted=True)
            drawn[chunk] = found.draw[:, : rows.n_columns]
        numbers = self._encoding.guess(drawn).reshape(n_draws, *block.shape)
        numbers[:, block == block] = np.nan
        return [self._form.replaced(X, which, each) for each in numbers]

    def _scores(self, rows: Rows) -> NDArray[np.float64]:
        scores = -self._free_energies(rows) - self.log_partition().value
        for span, block in rows.blocks() if rows.extent.missing else ():
            scores[span][np.isnan(block).all(1)] = 0  # two estimates of log Z need not cancel
        return scores

    def _free_energies(self, rows: Rows) -> NDArray[np.float64]:
        found = self._posteriors(rows, np.arange(len(rows)))
        return -np.concatenate([each.log_mass for _, each in found]) - self._as_bits()[2]

    def _posteriors(
        self, rows: Rows, which: Indices | None = None, hide: int | None = None
    ) -> Iterator[tuple[Indices, Posterior]]:
        path = self._learned.located(self._model())[0]
        for chunk in self._chunks(self._encoding.incomplete(rows) if which is None else which):
            values = self._learned.values(rows[chunk])
            if hide is not None:
                values[:, hide] = np.nan
            log_mass, means, _ = completions((self._own_seed, 7), path, values)
            yield chunk, Posterior(log_mass, means[:, rows.n_columns :], means[:, : rows.n_columns])

    def _as_bits(self) -> tuple[np.ndarray, np.ndarray, float]:
        """From the public attributes, so that changes to them count."""
        check_is_fitted(self)
        if self.visible_ == "spin":
            return to_bits(self.couplings_, self.biases_)
        return self.couplings_, self.biases_, 0.0

    def _model(self) -> Any:
        couplings, biases, _ = self._as_bits()
        return single(Pairwise(Bernoulli(biases), couplings))

    def _adopt(self, couplings: np.ndarray, biases: np.ndarray, learned: Any) -> None:
        self._adopt_learned(learned)
        self.couplings_, self.biases_, self.visible_ = couplings, biases, learned.hidden
        n_visible, n_hidden = learned.encoding.n_columns, len(learned.activity)
        names = learned.form.names or [f"x{at}" for at in range(n_visible)]
        self.unit_names_ = [*map(str, names), *(f"hidden{at}" for at in range(n_hidden))]
        self._n_features_out = n_hidden or n_visible

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._learned.export(*self._export_form())
        return state, arrays | {"couplings": self.couplings_, "biases": self.biases_}

    def _import(self, state: Description, arrays: Arrays) -> None:
        learned = PairwiseLearned.imported(state, arrays)
        learned = replace(learned, encoding=Switches.imported(state["encoding"]))
        self._adopt(arrays["couplings"], arrays["biases"], learned)
        self._n_draws = state["n_draws"]

    def _summary(self) -> dict[str, Any]:
        facts = self._learned.summary(self._model())
        facts["Visible units"] = f"{self._encoding.n_columns} {self.visible_}"
        if "Log Z" in facts:
            facts["Log Z"] = str(self.log_partition())
        if pairs := [*self.strongest_couplings(5).itertuples(index=False)]:
            facts["Strongest couplings"] = "; ".join(f"{a} and {b} {c:+.2f}" for a, b, c in pairs)
        return facts

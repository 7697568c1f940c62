"""What a fitted RBM keeps besides its parameters, and what that is needed for."""

import zlib
from dataclasses import asdict, dataclass, field
from typing import Any

import jax
import numpy as np

from reverie.estimators.encoding import Encoding, Moments
from reverie.estimators.rbm_compiled import Model, quenched
from reverie.estimators.rbm_parameters import Parameters, single
from reverie.estimators.rows import Layout
from reverie.io.model_file import Arrays, Description
from reverie.keys import Seed, key_from
from reverie.likelihood.bounds import LogPartition
from reverie.likelihood.estimate import log_partition
from reverie.models.rbm import path_to
from reverie.sampling.atlas import Atlas
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.equilibrium import Sampler
from reverie.sampling.paths import Path


@dataclass
class Learned:
    """No row of the data is in what `export` gives."""

    encoding: Encoding
    layout: Layout
    hidden: str
    seed: int
    moments: Moments | None  # None if the model has seen no data
    activity: np.ndarray  # the mean of each hidden unit
    atlas: Atlas
    history: dict[str, np.ndarray] = field(default_factory=dict)
    n_iter: int = 0
    n_draws: int = 0
    known: tuple[int, LogPartition] | None = None  # log Z, and a checksum of the model it is for
    stream: Any = None  # where `partial_fit` stands

    @classmethod
    def given(cls, parameters: Parameters, visible: str, hidden: str, seed: int) -> "Learned":
        n_hidden, n_columns, *letters = parameters.components.shape
        encoding = Encoding.identity(visible, n_columns, *letters)
        if parameters.variance is not None:
            centre, scale = parameters.intercept_visible.copy(), np.sqrt(parameters.variance)
            encoding = Encoding(visible, centre, scale, encoding.floor)
        layout = Layout([n_columns], ["int64" if letters else "float64"])
        nothing = np.empty((0, n_hidden), np.float32)
        activity = np.full(n_hidden, 0.5 if hidden == "bernoulli" else 0, np.float32)
        return cls(encoding, layout, hidden, seed, None, activity, Atlas(nothing, nothing))

    def located(self, model: Model) -> tuple[Path, Atlas]:
        """A path to the model from the data's base rates, or its own, and an atlas of its modes."""
        moments, activity, atlas = self.moments, self.activity, self.atlas
        if moments is None:
            scouts, mean, variance = jax.device_get(quenched(model, key_from((self.seed, 9))))
            moments, atlas = Moments(mean, variance, len(scouts)), atlas._replace(scouts=scouts)
            activity = (activity + 3 * scouts.mean(0)) / 4
        return single(path_to(model, self.encoding.independent(moments), activity)), atlas

    def sampler(self, seed: Seed, model: Model, target: BlockEnergy) -> Sampler:
        return Sampler(seed, *self.located(model), target)

    def log_partition(
        self, model: Model, method: str, n_chains: int | None, n_temperatures: int | None
    ) -> LogPartition:
        default = (method, n_chains, n_temperatures) == ("auto", None, None)
        known = self._known(model)
        if default and known:
            return known
        found = log_partition(
            (self.seed, 5), *self.located(model), method, n_chains, n_temperatures
        )
        found = found.shifted(self.encoding.log_volume)
        if default or (known and found.upper - found.lower < known.upper - known.lower):
            self.known = _checksum(model), found
        return found

    def _known(self, model: Model) -> LogPartition | None:
        return self.known[1] if self.known and self.known[0] == _checksum(model) else None

    def summary(self, model: Model) -> dict[str, Any]:
        letters = f" with {self.encoding.n_letters} letters" if self.encoding.n_letters else ""
        facts: dict[str, Any] = {
            "Visible units": f"{self.encoding.n_columns} {self.encoding.kind}{letters}",
            "Hidden units": f"{len(self.activity)} {self.hidden}",
        }
        if self.moments is not None:
            facts["Training rows"] = f"{self.moments.n_rows:,.0f}"
        if "seconds" in self.history:
            epochs, seconds = self.history["seconds"][-1]
            facts["Training"] = f"{epochs:.4g} epochs in {seconds:.1f} s"
        if known := self._known(model):
            facts["Log Z"] = str(known)
        return facts

    def export(self, model: Model) -> tuple[Description, Arrays]:
        encoding, known = asdict(self.encoding), self._known(model)
        arrays = {name: encoding.pop(name) for name in ("centre", "scale", "floor")}
        arrays |= {name: part.astype(np.int8) for name, part in self.atlas._asdict().items()}
        arrays |= {f"history/{name}": series for name, series in self.history.items()}
        arrays["activity"] = self.activity
        if self.moments is not None:
            arrays["moments"] = np.stack(self.moments[:2])
        state = {name: getattr(self, name) for name in ("hidden", "seed", "n_iter", "n_draws")}
        return state | {
            "encoding": encoding,
            "layout": asdict(self.layout),
            "n_rows": self.moments and self.moments.n_rows,
            "log_partition": known and [_checksum(model), asdict(known)],
        }, arrays

    @classmethod
    def imported(cls, state: Description, arrays: Arrays) -> "Learned":
        known, moments = state["log_partition"], arrays.get("moments")
        scaling: Any = {name: arrays[name] for name in ("centre", "scale", "floor")}
        history = {name.removeprefix("history/"): arrays[name] for name in arrays if "/" in name}
        return cls(
            encoding=Encoding(**state["encoding"], **scaling),
            layout=Layout(**state["layout"]),
            moments=None if moments is None else Moments(moments[0], moments[1], state["n_rows"]),
            activity=arrays["activity"],
            atlas=single(Atlas(arrays["chains"], arrays["scouts"])),
            history=history,
            known=known and (known[0], LogPartition(**known[1])),
            **{name: state[name] for name in ("hidden", "seed", "n_iter", "n_draws")},
        )


def _checksum(model: Model) -> int:
    return zlib.crc32(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(model)))

"""What a fitted machine keeps besides its parameters, and what that is needed for."""

import zlib
from dataclasses import asdict, dataclass, field
from typing import Any

import jax
import numpy as np

from reverie.encoding.base import Encoding, Moments
from reverie.encoding.binary import Bits, Spins
from reverie.encoding.counts import Counts
from reverie.encoding.kinds import import_encoding
from reverie.encoding.letters import Letters
from reverie.encoding.reals import Reals
from reverie.estimators.base import under
from reverie.estimators.rbm_compiled import Model, quenched
from reverie.estimators.rbm_parameters import Parameters, single
from reverie.forms.arrays import Plain
from reverie.forms.base import Form
from reverie.forms.kinds import import_form
from reverie.io.model_file import Arrays, Description
from reverie.keys import Seed, key_from
from reverie.likelihood.bounds import LogPartition
from reverie.likelihood.estimate import log_partition
from reverie.likelihood.gaps import clamped
from reverie.models.rbm import path_to
from reverie.sampling.atlas import Atlas
from reverie.sampling.energy import BlockEnergy
from reverie.sampling.equilibrium import AtlasSampler
from reverie.sampling.paths import Path
from reverie.units import AbstractPlainUnits, SideBySide

_MOST_KNOWN = 64
_TYPICAL_LENGTH = 100


@dataclass
class Learned:
    """No row of the data is in what `export` gives."""

    encoding: Encoding
    form: Form
    hidden: str
    seed: int
    moments: Moments | None  # None if the model has seen no data
    activity: np.ndarray  # the mean of each hidden unit
    atlas: Atlas
    history: dict[str, np.ndarray] = field(default_factory=dict)
    n_iter: int = 0
    known: dict[int, LogPartition] = field(default_factory=dict)  # by a checksum of the model
    stream: Any = None  # where `partial_fit` stands
    # Independent units for each deeper layer that stands beside the data in the visible block.
    beside: tuple[AbstractPlainUnits, ...] | None = None

    @classmethod
    def given(cls, parameters: Parameters, visible: str, hidden: str, seed: int) -> "Learned":
        n_hidden, n_columns, *letters = parameters.components.shape
        encoding: Encoding = Bits(n_columns) if visible == "bernoulli" else Spins(n_columns)
        if parameters.variance is not None:
            encoding = Reals.scaled(parameters.intercept_visible.copy(), parameters.variance**0.5)
        if visible in ("categorical", "counts"):
            encoding = (
                Letters(n_columns, *letters) if letters else Counts(n_columns, _TYPICAL_LENGTH)
            )
        form = Plain([n_columns], "int64" if visible in ("categorical", "counts") else "float64")
        nothing = np.empty((0, n_hidden), np.float32)
        activity = np.full(n_hidden, 0.5 if hidden == "bernoulli" else 0, np.float32)
        return cls(encoding, form, hidden, seed, None, activity, Atlas(nothing, nothing))

    @property
    def seen(self) -> Moments:
        """The moments of a model that is known to have been trained."""
        assert self.moments is not None
        return self.moments

    def located(self, model: Model) -> tuple[Path, Atlas]:
        """A path to the model from the data's base rates, or its own, and an atlas of its modes."""
        moments, activity, atlas = self.moments, self.activity, self.atlas
        if moments is None:
            scouts, mean, variance = jax.device_get(quenched(model, key_from((self.seed, 9))))
            moments, atlas = Moments(mean, variance, len(scouts)), atlas._replace(scouts=scouts)
            activity = (activity + 3 * scouts.mean(0)) / 4
        independent = self.encoding.independent(moments)
        if self.beside is not None:
            independent = SideBySide((independent, *self.beside))
        return single(path_to(model, independent, activity)), atlas

    def values(self, block: np.ndarray) -> np.ndarray:
        """The sites of the visible block, in which deeper layers are gaps."""
        n_deeper = sum(units.n_sites for units in self.beside or ())
        return np.pad(self.encoding.encode(block), [(0, 0), (0, n_deeper)], constant_values=np.nan)

    def sampler(
        self, seed: Seed, model: Model, given: np.ndarray | None = None, temperature: float = 1.0
    ) -> AtlasSampler:
        """Chains on the model, or on a cooler one, with some encoded values held."""
        path, atlas = self.located(model)
        target: BlockEnergy = model
        if temperature != 1:
            visible, hidden = (
                model.visible.scaled(1 / temperature),
                model.hidden.scaled(1 / temperature),
            )
            coupling = jax.tree.map(lambda part: part / temperature, model.coupling)
            target = single(BlockEnergy(visible, hidden, coupling))
        if given is not None:
            target = clamped(target, given)
        if target is not model or self.encoding.kind == "counts":
            # The stored chains are in the proportions of another distribution.
            atlas = Atlas(atlas.chains[:0], np.concatenate([atlas.chains[-32:], atlas.scouts]))
        path = Path(target, path.base_visible, path.base_hidden)
        return AtlasSampler(seed, path, atlas, jumps=self.hidden != "noisy_relu")

    def log_partition(
        self,
        model: Model,
        method: str = "auto",
        n_chains: int | None = None,
        n_temperatures: int | None = None,
    ) -> LogPartition:
        self.check_normalised()
        default = (method, n_chains, n_temperatures) == ("auto", None, None)
        known = self.known.get(checksum := _checksum(model))
        if default and known:
            return known
        found = log_partition(
            (self.seed, 5), *self.located(model), method, n_chains, n_temperatures
        )
        found = found.shifted(self.encoding.log_volume)
        if default or (known and found.upper - found.lower < known.upper - known.lower):
            self.known = dict([*self.known.items(), (checksum, found)][-_MOST_KNOWN:])
        return found

    def check_normalised(self) -> None:
        if self.hidden == "noisy_relu":
            raise ValueError("Noisy ReLU units have no energy, and so no likelihood; try 'drelu'.")

    def summary(self, model: Model) -> dict[str, Any]:
        n_letters, kind = getattr(self.encoding, "n_letters", 0), self.encoding.kind
        kind = "columns of a table" if kind == "table" else kind
        letters = f" with {n_letters} letters" if n_letters else ""
        facts: dict[str, Any] = {
            "Visible units": f"{self.encoding.n_columns} {kind}{letters}",
            **self.form.facts(),
            "Hidden units": f"{len(self.activity)} {self.hidden}",
        }
        if self.moments is not None:
            label = "Effective rows" if self.moments.n_rows % 1 else "Training rows"
            facts[label] = f"{self.moments.n_rows:,.0f}"
        if "seconds" in self.history:
            epochs, seconds = self.history["seconds"][-1]
            facts["Training"] = f"{epochs:.4g} epochs in {seconds:.1f} s"
        if known := self.known.get(_checksum(model)):
            facts["Log Z"] = str(known)
        return facts

    def export(self, state: Description, arrays: Arrays) -> tuple[Description, Arrays]:
        """Added to what the estimator has exported of its form and encoding."""
        dtype = np.int8 if self.hidden in ("bernoulli", "spin") else np.float32
        arrays |= {name: part.astype(dtype) for name, part in self.atlas._asdict().items()}
        arrays |= {f"history/{name}": series for name, series in self.history.items()}
        arrays["activity"] = self.activity
        if self.moments is not None:
            arrays["moments"] = np.stack(self.moments[:2])
        return state | {
            "hidden": self.hidden,
            "n_iter": self.n_iter,
            "n_rows": self.moments and self.moments.n_rows,
            "log_partitions": [[checksum, asdict(each)] for checksum, each in self.known.items()],
        }, arrays

    @classmethod
    def imported(cls, state: Description, arrays: Arrays) -> "Learned":
        moments = arrays.get("moments")
        return cls(
            encoding=import_encoding(state["encoding"], arrays),
            form=import_form(state["form"]),
            moments=None if moments is None else Moments(moments[0], moments[1], state["n_rows"]),
            activity=arrays["activity"],
            atlas=single(Atlas(arrays["chains"], arrays["scouts"])),
            history=under(arrays, "history/"),
            known={checksum: LogPartition(**each) for checksum, each in state["log_partitions"]},
            **{name: state[name] for name in ("hidden", "seed", "n_iter")},
        )


def _checksum(model: Model) -> int:
    return zlib.crc32(b"".join(leaf.tobytes() for leaf in jax.tree.leaves(model)))

"""Setting the strength of a prior during one run, from held-out rows.

At the best strength, the prior's pull on the weights equals what they gain by fitting noise
(MacKay's evidence condition). That gain shows as the gap in free energy between held-out and
training rows, in which log Z cancels. So no partition function and no second run is needed.
"""

import math
from dataclasses import dataclass

_WEAKEST, _STRONGEST = 1 / 8, 16
_WARM_UP = 0.25
_SPEED = 14.0  # the most that the log-strength can change over a whole run
_GAIN_PER_GAP = 1.3  # measured: the gain is a slope of the gap, which grows faster than linearly


@dataclass
class Prior:
    """A strength that starts weak, since at once it would stop features from forming."""

    default: float
    related: bool = False  # held-out rows have near relatives in training, which hide overfitting
    strength: float = 0.0
    progress: float = 0.0

    def warm_up(self, progress: float) -> None:
        """Rise to the default, where there are no held-out rows."""
        self.strength = self.default * min(progress / _WARM_UP, 1)

    def adapt(self, progress: float, gap: float, error: float, pull: float) -> None:
        """Move towards the strength nearest the default that the evidence allows.

        ``gap`` is known to within ``error``, and ``pull`` is ``w . gradient`` of the penalty
        at unit strength.
        """
        low, high = (_GAIN_PER_GAP * each / max(pull, 1e-12) for each in (gap - error, gap + error))
        target = min(max(self.default, low), high, self.default * _STRONGEST)
        target = max(target, self.default / 2) if self.related else target
        target, now = (max(each, self.default * _WEAKEST) for each in (target, self.strength))
        limit = _SPEED * (progress - self.progress)
        self.strength = now * math.exp(min(max(math.log(target / now) / 2, -limit), limit))
        self.progress = progress

"""The attributes of a fitted RBM, and the way from users' data to its compiled functions."""

from dataclasses import replace
from typing import Any

from sklearn.utils.validation import check_is_fitted

from reverie.encoding.rows import Rows
from reverie.estimators import rbm_compiled as compiled
from reverie.estimators.learned import Learned
from reverie.estimators.machine import Machine
from reverie.estimators.rbm_parameters import Parameters
from reverie.estimators.rbm_recipe import Outline, Recipe
from reverie.io.model_file import Arrays, Description
from reverie.models.rbm import CentredRBM


class RBMState(Machine):
    def _adopt(self, parameters: Parameters, learned: Learned) -> None:
        self.components_, self.intercept_visible_, self.intercept_hidden_ = parameters[:3]
        self.variance_, self.potential_ = parameters[3:]
        self._adopt_learned(learned)
        self.hidden_ = learned.hidden
        self.h_samples_ = (
            learned.atlas.chains if len(learned.atlas.chains) else learned.atlas.scouts
        )
        self._n_features_out = len(self.components_)

    def _parameters(self) -> Parameters:
        check_is_fitted(self)
        return Parameters(*(getattr(self, f"{name}_") for name in Parameters._fields))

    def _ways_up(self) -> list[Parameters]:
        """The parameters of each layer, as a deep model also gives them."""
        return [self._parameters()]

    def _model(self) -> compiled.Model:
        """The energy, built from the public attributes so that changes to them count."""
        return self._parameters().energy(self._encoding, self._learned.hidden)

    def _centred(self, energy: compiled.Model) -> CentredRBM:
        """An energy of this one's shape, ready to go on learning under the prior it ended with."""
        learned, moments = self._learned, self._learned.seen
        outline = Outline(learned.encoding, round(moments.n_rows), moments.n_rows)
        recipe = Recipe.of(self, outline, len(learned.activity))
        if "weight_decay" in learned.history:
            recipe = replace(recipe, weight_decay=learned.history["weight_decay"][-1, 1])
        return recipe.resumed(energy, learned.activity, learned.encoding, moments)

    def _apply(self, function: Any, rows: Rows, *arguments: Any, **options: Any) -> Any:
        model, encode = self._model(), self._encoding.encode
        return compiled.apply(function, model, rows, *arguments, encode=encode, **options)

    def _export(self) -> tuple[Description, Arrays]:
        state, arrays = self._learned.export(*self._export_form())
        return state, arrays | self._parameters().export()

    def _import(self, state: Description, arrays: Arrays) -> None:
        self._adopt(Parameters.imported(arrays), Learned.imported(state, arrays))
        self._n_draws = state["n_draws"]

    def _summary(self) -> dict[str, Any]:
        return self._learned.summary(self._model())

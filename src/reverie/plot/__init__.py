"""Figures about a model. Each draws on ``ax``, or on new axes, and returns them."""

from reverie.plot.checks import mixing, moments, neighbours, principal_components
from reverie.plot.codes import code_map, distances, reconstructions
from reverie.plot.contact_sheet import save_contact_sheet
from reverie.plot.continuous import density, redraws, topography
from reverie.plot.convolutional import completions, preferred_stimuli
from reverie.plot.couplings import couplings, energy_traces, recall
from reverie.plot.curves import learning_curve, likelihood
from reverie.plot.images import MAX_IMAGES, filters, images, save_images
from reverie.plot.page import report
from reverie.plot.pairs import analogies, filter_pairs, flow_field, transparency, tuning
from reverie.plot.sequences import contacts, logo, save_logos
from reverie.plot.series import forecast, spectra, traces
from reverie.plot.skeletons import poses, save_animation
from reverie.plot.stacks import confusion, layer_use, predictions
from reverie.plot.tables import columns, topics

__all__ = [
    "MAX_IMAGES",
    "analogies",
    "code_map",
    "columns",
    "completions",
    "confusion",
    "contacts",
    "couplings",
    "density",
    "distances",
    "energy_traces",
    "filter_pairs",
    "filters",
    "flow_field",
    "forecast",
    "images",
    "layer_use",
    "learning_curve",
    "likelihood",
    "logo",
    "mixing",
    "moments",
    "neighbours",
    "poses",
    "predictions",
    "preferred_stimuli",
    "principal_components",
    "recall",
    "reconstructions",
    "redraws",
    "report",
    "save_animation",
    "save_contact_sheet",
    "save_images",
    "save_logos",
    "spectra",
    "topics",
    "topography",
    "traces",
    "transparency",
    "tuning",
]

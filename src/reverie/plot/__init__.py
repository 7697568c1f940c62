"""Figures about a model. Each draws on ``ax``, or on new axes, and returns them."""

from reverie.plot.checks import mixing, moments, neighbours, principal_components
from reverie.plot.curves import learning_curve, likelihood
from reverie.plot.images import MAX_IMAGES, filters, images, save_images
from reverie.plot.page import report

__all__ = [
    "MAX_IMAGES",
    "filters",
    "images",
    "learning_curve",
    "likelihood",
    "mixing",
    "moments",
    "neighbours",
    "principal_components",
    "report",
    "save_images",
]

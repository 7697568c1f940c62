"""Rows of numbers as states of visible units, and back."""

"""Readers, writers and the model file. Nothing here imports JAX."""

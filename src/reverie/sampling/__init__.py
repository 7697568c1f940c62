"""Energies, and the Markov chains that sample them."""

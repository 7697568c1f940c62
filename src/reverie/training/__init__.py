"""Batches, objectives, learners, and the one loop that drives them."""

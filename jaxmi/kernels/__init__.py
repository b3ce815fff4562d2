"""Posterior expectations over the components of a prior, a tile of measurements at a time."""

"""Adaptive designs: each reading is chosen from those before it."""

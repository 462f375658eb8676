"""Sampled motion: smoothing, timing and the final verification."""

"""Fit a new motion into the animation before and after it."""

"""Carry a request out from start to end, and fit its motion into the animation before and after it."""

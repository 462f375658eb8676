"""Rotations, the triangle tree, distance kernels and the world over time."""

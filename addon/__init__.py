"""Blender data to arrays and back, stored settings, and jobs."""

"""Blender's time, F-curves and transform channels, read and written as arrays."""

"""Capture rigs, props and scenery from Blender as frozen arrays."""

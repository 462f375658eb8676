"""Clips in Blender: the scene's list of them, reading them, noticing changes to them, and building their databases."""

"""Clips in Blender: the list of them, reading them, and the requests that use them."""

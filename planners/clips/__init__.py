"""The user's own motion: retargeting it, and walking on a graph of it."""

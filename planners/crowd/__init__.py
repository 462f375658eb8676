"""Crowds: discs that find their ways and avoid each other, and the bodies that follow them."""

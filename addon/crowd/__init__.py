"""Crowds in Blender: their requests, their objects, and what is stored for editing them."""

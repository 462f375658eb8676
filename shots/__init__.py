"""Shots as plain data: steps, shot files and their paths. Imports neither bpy nor numpy."""

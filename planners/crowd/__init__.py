"""Crowd simulation: agents are first planned as discs, and their bodies are then made to follow those discs.

`planning.plan_tracks` is the entry for the discs. `walking`, `cycles` and `instanced` are the three levels of detail of
the bodies, and `body_separation` keeps the bodies apart. `flocking` is a separate simulation, for things that fly.
"""

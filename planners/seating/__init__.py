"""Sitting down, lying down and getting up, on furniture that carries no markers.

`seats` finds the places on a mesh. `postures` and `reclining` fit key poses to them in a `TaskSpace`, a `Score` times
those poses, and `performing` turns the score into a verified motion. `sit`, `lie_down` and `stand_up` are the requests.
"""

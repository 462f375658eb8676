"""Find where a character can walk: a navigation graph of the ground, paths through it, and smooth routes.

A *path* is the polyline that the graph search finds, and a *route* is that path after smoothing. A length in "metres in
an adult" is multiplied by the character's size, which is 1 for an adult.
"""

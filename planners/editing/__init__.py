"""Check a given motion for faults, and correct it by offsets: fix its collisions and lock its feet.

Everything here works on a `MotionInScene`. A length or a time "in an adult" is for a body of size 1. Lengths are
multiplied by the body's size, and times and speeds by its square root.
"""

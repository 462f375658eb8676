"""Retarget the user's own clips to a character, and play them singly or walk on a motion graph of them.

A *frame* here is a frame of the clip library, and a *key* is one of the motion that is being planned. A *cut* is a
transition of the motion graph. The *gait* is the procedural walk of `locomotion`. Points on the ground are complex
numbers, so a rotation about Z is a factor, called a *turn*. A length "in an adult" is multiplied by the body's size.
"""

"""Doors, drawers and lids: recognising them in a scene, and planning how a character opens and closes them.

`recognition` finds the parts, and `operating` plans a motion. Lengths here are in metres, unless a constant says
"in an adult", since a door is recognised without a character.
"""

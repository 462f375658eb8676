"""The parts of a body that a bone map names. This imports no numpy, because Blender builds its settings from it."""

SIDES = ("L", "R")
ARM = ("upper_arm", "forearm", "hand")
LEG = ("thigh", "shin", "foot")
# The parts for which a rig must have a bone.
ROLES = ("hips", "head", *(f"{part}.{side}" for side in SIDES for part in ARM + LEG))
LIMBS = ("arm.L", "arm.R", "leg.L", "leg.R", "spine", "head")  # the parts to which a repair may be restricted
SIDE_WORDS = {"L": "left", "R": "right"}


def in_words(role: str) -> str:
    """Return a role or a joint as a message names it: "upper_arm.L" is "left upper arm"."""
    part, *rest = role.split(".")
    side = [SIDE_WORDS[item] for item in rest if item in SIDE_WORDS]
    return " ".join([*side, part.replace("_", " ")])

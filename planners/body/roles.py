"""The parts that a bone map names. Imports no numpy, because Blender builds its settings from this."""

SIDES = ("L", "R")
ARM = ("upper_arm", "forearm", "hand")
LEG = ("thigh", "shin", "foot")
ROLES = ("hips", "head", *(f"{part}.{side}" for side in SIDES for part in ARM + LEG))
LIMBS = ("arm.L", "arm.R", "leg.L", "leg.R", "spine", "head")  # that a repair may be kept to
SIDE_WORDS = {"L": "left", "R": "right"}


def in_words(role: str) -> str:
    """A role or joint as a message names it: "upper_arm.L" is "left upper arm"."""
    part, *rest = role.split(".")
    side = [SIDE_WORDS[item] for item in rest if item in SIDE_WORDS]
    return " ".join([*side, part.replace("_", " ")])

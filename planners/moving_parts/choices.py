"""The words for the kinds of moving part, which the settings need without numpy."""

HINGE = "hinge"
SLIDE = "slide"
KINDS = (HINGE, SLIDE)
FIND = "If that is a door or a drawer, use Find Moving Parts."  # ends a refusal that an unmarked part may have caused

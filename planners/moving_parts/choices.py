"""The words for the kinds of moving part, which the settings need without numpy."""

HINGE = "hinge"
SLIDE = "slide"
KINDS = (HINGE, SLIDE)

"""The choices for moving an object. Imports no numpy."""

MOTIONS = FREE, SLIDE, DRONE, CAR = "free", "slide", "drone", "car"
STEERINGS = ("auto", "closed_form", "controls", "primitives")
AXES = ("auto", "-Y", "Y", "-X", "X", "-Z", "Z")
TREES = {"auto": 2, "rrt": 1, "rrt_connect": 2}  # the planners that suit a vehicle
# The least and the most, and the unit.
LIMITS = {"max_speed": (0.01, 200, "m/s"), "max_acceleration": (0.01, 100, "m/s²"), "turn_radius": (0.01, 500, "m")}

"""The choices and limits for moving an object. Imports no numpy, because Blender builds its settings from this."""

FREE = "free"  # the object may move and turn in any way
SLIDE = "slide"  # it stays on the ground, and turns only about Z
DRONE = "drone"  # it flies, within limits on its speed and acceleration
CAR = "car"  # it drives on the ground, within a turning radius
MOTIONS = (FREE, SLIDE, DRONE, CAR)

STEERINGS = ("auto", "closed_form", "controls", "primitives")  # how a vehicle's search extends its trees
AXES = ("auto", "-Y", "Y", "-X", "X", "-Z", "Z")  # which of an object's axes points forward
TREES = {"auto": 2, "rrt": 1, "rrt_connect": 2}  # the planners that suit a vehicle, and the trees that each grows
# For each limit that the user can set: its least value, its greatest value and its unit.
LIMITS = {"max_speed": (0.01, 200, "m/s"), "max_acceleration": (0.01, 100, "m/s²"), "turn_radius": (0.01, 500, "m")}

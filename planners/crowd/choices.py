"""The choices and limits of a crowd. Imports no numpy, because Blender builds its settings from this at start-up."""

# The global planners, which the option `routes` chooses among.
CORRIDORS = "corridors"
ADAPTIVE = "adaptive"
VORONOI = "voronoi"
GLOBAL_PLANNERS = (CORRIDORS, ADAPTIVE, VORONOI)

# The levels of detail, from the best to the cheapest.
FOOTPRINTS = "footprints"  # an armature with its own planned steps
CYCLES = "cycles"  # an armature that plays walk cycles
INSTANCES = "instances"  # baked poses that geometry nodes show
LEVELS = (FOOTPRINTS, CYCLES, INSTANCES)
AUTO = "auto"  # a level is chosen by the distance from the camera, or by the size of the crowd

# How the agents of a flow enter.
STANDING = "standing"  # all stand in the start area on the first frame
WALKING = "walking"  # all are under way on the first frame
OVER_TIME = "over_time"  # they appear one after another
SEATED = "seated"  # all sit on the start's furniture on the first frame, and stand up one after another
ENTRIES = (STANDING, WALKING, OVER_TIME, SEATED)
GRADUAL_ENTRIES = (OVER_TIME, SEATED)  # those that take some seconds, which a flow may give

MOST_AGENTS = 20_000  # in one crowd; tuned
MOST_ARMATURES = 500  # agents of one crowd that have an armature; tuned
MOST_FLOWS = 32  # in one crowd; tuned
MOST_IN_GROUP = 8  # agents that walk together; tuned
MOST_ON_LIVE_ROUTES = 2000  # agents, with a global planner that plans again as the crowd moves; tuned
MOST_AGENT_SECONDS = 1_200_000  # the number of agents times the crowd's duration; tuned
LEAST_SECONDS = 1.0  # that a crowd or a flock may last; tuned
MOST_SECONDS = 600.0  # that a crowd or a flock may last; tuned
LEAST_FLOW_SPEED = 0.4  # m/s that a flow may be given; tuned
MOST_FLOW_SPEED = 1.9  # m/s that a flow may be given; tuned
MOST_IN_FLOCK = 2000  # members of one flock; tuned

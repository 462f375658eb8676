"""The choices and limits of a crowd. Imports no numpy, because Blender builds its settings from this at start-up."""

ROUTERS = CORRIDORS, ADAPTIVE, VORONOI = "corridors", "adaptive", "voronoi"
LEVELS = FOOTPRINTS, CYCLES, INSTANCES = "footprints", "cycles", "instances"
AUTO = "auto"
ENTRIES = STANDING, WALKING, OVER_TIME = "standing", "walking", "over_time"

MOST_PEOPLE, MOST_ARMATURES, MOST_FLOWS, MOST_IN_GROUP = 20_000, 500, 32, 8
MOST_ON_LIVE_ROUTES = 2000  # with a router that plans again as the crowd moves
MOST_PERSON_SECONDS = 1_200_000
SHORTEST, LONGEST = 1.0, 600.0  # seconds
SLOWEST, FASTEST = 0.4, 1.9  # m/s that a flow may be given
MOST_IN_FLOCK = 2000

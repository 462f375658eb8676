"""List the costs that all the searches of the motion graph share. This is the place to tune which clips are chosen.

A tick of a suitable clip costs about a half. All the values are tuned.
"""

import numpy as np

TICK_COST = 0.1  # for any tick
MIRRORED_COST = 0.03  # for a tick of a mirror image
MIRROR_SWITCH_COST = 0.5  # for a cut between a mirror image and a clip that is none
CUT_COST = 0.4  # for any cut
MISFIT_COST = 1.6  # for a cut's squared misfit
SEAM_COST = 300.0  # for a square metre of distance between clip and gait, where one takes over from the other
WARP_COST = 25.0  # for a square radian of turn that must be warped in a tick
OFF_PATH_COST = 0.7  # for a tick far off the reference path
SIDEWAYS_COST = 5.0  # for a square radian between where the body faces and where it goes
SPEED_COST = 1.0  # for the square of a difference from the reference's speed
SET_SPEED_COST = 6.0  # the same, if the user has set the speed
DELAY_COST = 1.0  # for a square second off the reference's timing, if that must be kept
BEHAVIOUR_COSTS = np.array([0.0, 0.0, 1.2, 2.0, 0.0])  # for a tick of each of `choices.BEHAVIOURS`
MISSING_TAG_COST = 12.0  # for a tick without the tag that is due, or of a penalised frame
UNDUE_TAG_COST = 1.0  # for a tick with a tag that is due at another time
GAIT_COST = 4.5  # for a second that is left to the gait
EXPECTED_COST = 1.6  # what a second of clips is expected to cost, for the heuristic
RESCALING_COST = 25.0  # for a metre, times the square of the share by which it is rescaled
RETIMING_COST = 25.0  # for a second, times the square of the share by which it is retimed
FORBIDDEN = 1e3  # for what must not happen; it is more than `GraphQuery.cost_limit` ever is

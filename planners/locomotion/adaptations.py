"""Suit the gait to a body for which the ordinary one has failed.

Each adaptation answers one kind of fault, and they add up. A walk that needs none is planned without any.
"""

from collections.abc import Sequence
from dataclasses import replace

from ..body.kinematics import UPPER_BODY
from ..body.stance import SOLES
from ..motion.verify import Collision
from ..progress import Progress
from .carry_pose import with_bulk
from .start import WalkStart, walking_space
from .synthesis import JointStrain
from .walker import BodyMeasures

WIDENINGS = (0.025, 0.06)  # metres in an adult that are added between the feet, in turn (tuned)
STEP_SHARES = (0.7, 0.5)  # shares of their length and of their foot's roll that the steps keep, in turn (tuned)
GENTLE_ARMS = 0.4  # the most that `Style.arms` is in a gentle gait (tuned)
GENTLE_SWAY = 0.5  # the most that `Style.sway` is in a gentle gait (tuned)
# Metres in an adult by which parts that no gait keeps apart may overlap further. Check reports 1.8 cm (tuned).
LAST_BRUSH = 0.012


def adapted(start: WalkStart, faults: Sequence[Collision], may_slow: bool, progress: Progress) -> WalkStart | None:
    """Return a start with the next adaptation that may avoid some faults, or None if there is no more.

    The steps are shortened only if it `may_slow`, which it may not when the speed or the arrival is given.
    """
    measures, style = start.walker.measures, start.walker.style
    strains = [fault for fault in faults if isinstance(fault, JointStrain)]
    own = [fault for fault in faults if fault.obstacle is None and fault not in strains]
    with_scenery = [fault.joint for fault in faults if fault.obstacle is not None]
    wider = [metres for share in WIDENINGS if (metres := share * measures.size) > measures.widening]
    if wider and any(0 < fault.joint < UPPER_BODY for fault in own):
        return _with(start, replace(measures, widening=wider[0]))
    if not measures.has_bulk and any(not 0 < joint < UPPER_BODY for joint in with_scenery):
        bulky = with_bulk(measures, start.planning_scene, progress)
        if len(bulky.load_spheres) > len(measures.load_spheres):
            return _with(start, bulky)
    calm = replace(style, arms=min(style.arms, GENTLE_ARMS), sway=min(style.sway, GENTLE_SWAY))
    if calm != style and any(fault.joint >= UPPER_BODY for fault in own):
        return replace(start, walker=replace(start.walker, style=calm))
    is_of_legs = any(fault.joint < UPPER_BODY for fault in (*strains, *own)) or any(
        joint in (*SOLES, *measures.body.low_joints) for joint in with_scenery
    )
    shorter = [share for share in STEP_SHARES if share < measures.step_share]
    if may_slow and shorter and is_of_legs:
        return _with(start, replace(measures, step_share=shorter[0]))
    if measures.body.loads and not measures.is_braced and any(fault.joint >= UPPER_BODY for fault in own):
        return _with(start, replace(measures, is_braced=True))
    if own and not start.planning_scene.brush:
        scene = replace(start.planning_scene, brush=LAST_BRUSH)
        return replace(start, planning_scene=scene, space=walking_space(scene, progress))
    return None


def _with(start: WalkStart, measures: BodyMeasures) -> WalkStart:
    return replace(start, walker=replace(start.walker, measures=measures))

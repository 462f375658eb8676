"""Read what a bone's name suggests. Words mislead ("leg" is a thigh or a shin), so the results are only hints."""

import re
import unicodedata
from functools import lru_cache
from typing import NamedTuple

# For each part of the body, the words by which rigs name it.
WORDS = {
    "hips": "hips hip pelvis センター 腰",
    "head": "head 頭",
    "neck": "neck 首",
    "upper_arm": "upperarm uparm arm shldr shldrbend armupper humerus bicep 腕",
    "forearm": "forearm lowerarm loarm lowarm elbow forearmbend armlower ひじ 肘",
    "hand": "hand wrist 手首",
    "thigh": "thigh upleg upperleg leg thighbend legupper femur 足",
    "shin": "shin calf lowerleg lowleg leg knee leglower ひざ 膝",
    "foot": "foot ankle 足首",
}
# Words that mark a control, a twist bone, an end marker or an accessory.
HELPERS = frozenset(
    [
        "ik",
        "pole",
        "target",
        "twist",
        "roll",
        "ctrl",
        "control",
        "share",
        "offset",
        "end",
        "nub",
        "top",
        "leaf",
        "skirt",
        "hair",
    ]
)
PALM = frozenset(["palm", "metacarpal", "carpal"])
FILLERS = frozenset(
    ["def", "deform", "bone", "joint", "jnt", "bind", "stretch", "x"]
)  # words that say nothing of the part
SIDES = {"l": "L", "left": "L", "左": "L", "r": "R", "right": "R", "右": "R"}
_TOKEN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[左右]|[^\W\d_a-zA-Z左右]+")


class NameHint(NamedTuple):
    """What one bone's name suggests about that bone."""

    parts: frozenset[str]  # the keys of `WORDS` that it may stand for; none for a helper
    mentions: frozenset[str]  # the parts that it names, even as their helper, as "thigh_twist" does
    side: str | None  # "L", "R" or None
    is_helper: bool
    is_thumb: bool
    is_palm: bool  # it lies in the palm, before a finger's first knuckle


@lru_cache(maxsize=4096)
def hint(name: str) -> NameHint:
    """Read a name in any of the usual conventions, whatever its prefix."""
    own = unicodedata.normalize("NFKC", name).rpartition(":")[2]
    tokens = [token.lower() for token in _TOKEN.findall(own)]
    side = next((SIDES[token] for token in reversed(tokens) if token in SIDES), None)
    words = [token for token in tokens if token not in SIDES and token not in FILLERS]
    is_helper = not HELPERS.isdisjoint(words)
    plain = [word for word in words if word not in HELPERS]
    parts: frozenset[str] = frozenset()
    for first in range(len(plain)):  # the longest ending that is known, so that "fore arm" is no "arm"
        ending = "".join(plain[first:])
        parts = frozenset(part for part, known in WORDS.items() if ending in known.split())
        if parts:
            break
    is_thumb = "thumb" in words or "親指" in words
    is_palm = not is_thumb and not PALM.isdisjoint(words)
    return NameHint(frozenset() if is_helper else parts, parts, side, is_helper, is_thumb, is_palm)

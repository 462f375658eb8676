"""Ways of drawing the configurations toward which a roadmap grows. Each yields batches for ever."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from ..arrays import Bools, Floats
from ..errors import PlanError
from .space import Space

BATCH = 256  # a power of two, as Sobol points need
PAIRS = 8  # batches of pairs that are tested for each batch of ordinary samples

Sampler = Callable[[Space, np.random.Generator, float], Iterator[Floats]]
"""Takes a space, a generator, and the width of the passages that are sought, in the space's metric."""


def coupled(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """The space's own samples. A body's are whole postures, in which the spine and the knees suit the arms."""
    while True:
        yield space.sample(rng, BATCH)


def uniform(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    low, high = _bounds(space)
    while True:
        yield rng.uniform(low, high, (BATCH, len(low)))


def _even(engine: str, space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """A low-discrepancy sequence, which leaves no large hole (Branicky and others, 2001). No seed changes it."""
    from scipy.stats import qmc  # takes half a second to import

    low, high = _bounds(space)
    sequence = getattr(qmc, engine)(len(low), rng=0)  # scrambled, or Halton's higher axes would move as one
    while True:
        yield low + sequence.random(BATCH) * (high - low)


def gaussian(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """Near obstacles: the valid one of a close pair in which the other is not (Boor and others, 1999)."""
    for ordinary in coupled(space, rng, width):
        first, second = _pairs(space, rng, width, BATCH)
        valid = _valid(space, first)
        near = np.where(valid[:, None], first, second)[valid != _valid(space, second)]
        yield _mixed(rng, near, ordinary)


def bridge(space: Space, rng: np.random.Generator, width: float) -> Iterator[Floats]:
    """In narrow passages: the valid middle of a close pair that is not (Hsu and others, 2003)."""
    for ordinary in coupled(space, rng, width):
        first, second = _pairs(space, rng, 2 * width, PAIRS * BATCH)
        blocked = np.flatnonzero(~_valid(space, first))
        middles = ((first + second) / 2)[blocked[~_valid(space, second[blocked])]]
        yield _mixed(rng, middles[_valid(space, middles)], ordinary)


SAMPLERS: dict[str, Sampler] = {
    "coupled": coupled,
    "uniform": uniform,
    "halton": partial(_even, "Halton"),
    "sobol": partial(_even, "Sobol"),
    "gaussian": gaussian,
    "bridge": bridge,
}


def _bounds(space: Space) -> Floats:
    if not hasattr(space, "bounds"):
        raise PlanError("bad_input", "This sampler needs a space with `bounds`. Add those, or choose 'coupled'.")
    return np.asarray(space.bounds, float)


def _valid(space: Space, configurations: Floats) -> Bools:
    return np.fromiter(map(space.is_valid, configurations), bool, len(configurations))


def _pairs(space: Space, rng: np.random.Generator, spread: float, count: int) -> tuple[Floats, Floats]:
    """The second of a pair lies toward another sample, and so inside the space."""
    first = space.sample(rng, count)
    points = space.embed(first)
    distances = np.linalg.norm(np.roll(points, 1, axis=0) - points, axis=1) + 1e-300
    shares = np.minimum(np.abs(rng.normal(0, spread, count)) / distances, 1)
    return first, first + shares[:, None] * (np.roll(first, 1, axis=0) - first)


def _mixed(rng: np.random.Generator, special: Floats, ordinary: Floats) -> Floats:
    """Half and half, since passages are of no use unless the open space between them is covered too."""
    return rng.permutation(np.vstack([special, ordinary[: max(len(special), 8)]]))

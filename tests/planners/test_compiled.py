"""The kernels, as a request leaves them."""

import scenes

from waypose import api
from waypose.planners import compiled


def test_each_kernel_is_compiled_for_one_signature(figure):
    scenes.bookcase()
    api.reach(figure, scenes.SHELF), api.relax(figure)
    api.crowd(figure, api.Flow((3, 3, 0), (3, 6, 0), 2), seconds=1, detail="cycles", vision=True)
    api.move(scenes.box("Car", (4, -4, 0), (5, -2, 1)), (6, -7, 0), motion="car", frame=1)
    assert {len(kernel.signatures) for kernel in compiled.KERNELS} == {1}

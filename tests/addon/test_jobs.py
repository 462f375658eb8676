"""Requests that are carried out in slices."""

import judge
import pytest
import scenes
from scenes import SHELF

from waypose import api
from waypose.addon import jobs, requests
from waypose.shots.skills import Reach

pytestmark = pytest.mark.blender_data


def request(figure, target=SHELF):
    return requests.perform(figure, Reach(target=target, seed=3))


def test_a_job_in_slices_gives_the_same_keys(figure):
    scenes.bookcase()
    keys = judge.keys(api.reach(figure, SHELF, seed=3).action)
    api.clear(figure)
    job, stages = jobs.Job(request(figure)), []
    while not job.step(0):
        stages.append((job.progress.share, job.progress.stage))
    assert judge.keys(job.result.action) == keys
    assert len(stages) > 20 and len(set(stages)) > 4 and stages == sorted(stages, key=lambda stage: stage[0])


@pytest.mark.parametrize("slices", [0, 1, 5, 20])
def test_a_cancelled_job_changes_nothing(figure, slices):
    scenes.bookcase()
    state, job = judge.state(), jobs.Job(request(figure))
    assert not any(job.step(0) for _ in range(slices))
    job.cancel()
    assert judge.state() == state and job.result is None


def test_a_job_raises_its_refusal(figure):
    job = jobs.Job(request(figure, (0, -9, 1)))
    with pytest.raises(api.PlanError, match="out of reach"):
        while not job.step(0.01):
            pass

import time
from concurrent.futures import ThreadPoolExecutor

from conductor.git.repository import Repo
from conductor.state.limits import Limits
from conductor_workers.agent import Agent

AGENT = Agent("build", "claude", "big")
IN_AN_HOUR = time.time() + 3600


def test_a_new_run_tries_for_itself_and_leaves_the_others_paused(tmp_path):
    repo = Repo(tmp_path, None)
    earlier = Limits(repo, opened_at=0)
    earlier.pause(AGENT, IN_AN_HOUR)
    later = Limits(repo, opened_at=time.time() + 1)
    assert (earlier.paused_until(AGENT), later.paused_until(AGENT)) == (IN_AN_HOUR, 0)
    later.pause(AGENT, None)
    assert (earlier.paused_until(AGENT), later.paused_until(AGENT)) == (IN_AN_HOUR, IN_AN_HOUR)


def test_only_a_launch_that_began_after_the_limit_lifts_it(tmp_path):
    limits = Limits(Repo(tmp_path, None), opened_at=0)
    before = time.time() - 1
    limits.pause(AGENT, IN_AN_HOUR)
    limits.lift(AGENT, started_at=before)
    assert limits.paused_until(AGENT) == IN_AN_HOUR
    limits.lift(AGENT, started_at=time.time() + 1)
    assert limits.paused_until(AGENT) == 0


def test_limits_that_are_recorded_together_are_all_kept(tmp_path):
    limits = Limits(Repo(tmp_path, None), opened_at=0)
    agents = [Agent("build", "claude", f"model-{number}") for number in range(100)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda agent: limits.pause(agent, IN_AN_HOUR), agents))
    assert {limits.paused_until(agent) for agent in agents} == {IN_AN_HOUR}

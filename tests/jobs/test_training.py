import threading
from dataclasses import replace
from unittest import mock

import numpy as np
import pytest

import cartpole_core as lab
from cartpole_core.agents import registry
from cartpole_core.agents.registry import BUILT_IN
from cartpole_core.analysis.stress import StressMap
from cartpole_core.experiments.journal import MOST_POLICIES
from cartpole_core.experiments.judging import validation_mark
from cartpole_core.experiments.streams import TEST, TRAINING, VALIDATION, stream
from cartpole_core.jobs import continuing, stored_job, training
from cartpole_core.jobs.pool import Pool
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.policies.forms import linear_rule
from cartpole_core.policies.rollout import episode_scores
from cartpole_core.store import open_store
from cartpole_core.world.task import Task
from tests.harness import wait_until
from tests.helpers import fingerprint, history, runs_held

ENDLESS = 50_000_000


def has_begun(job):
    return wait_until(lambda: all(run.episodes for run in lab.load(job.id).runs))


@pytest.mark.parametrize("agent", BUILT_IN)
def test_workers_siblings_and_interface_change_nothing(agent, cli):
    alone = fingerprint(lab.train(agent, seed=2, seeds=1, steps=4000, workers=1))
    among = fingerprint(cli.json("train", agent, "--seeds", 4, "--steps", 4000, "--workers", 2)["id"])
    assert alone[2] == among[2]
    part = 3 if agent == "imitation" else 1  # All its episodes may be perfect, but its policies differ.
    assert among[2][part] != among[3][part]


def test_pausing_and_watching_change_nothing():
    job = training.start(make_recipe("ppo", steps=20_000), range(3), watch=True)
    has_begun(job)
    training.ask(job.id, "pause")
    wait_until(lambda: {run.status for run in lab.load(job.id).runs} == {"paused"})
    assert not job.wait(0.5)
    held = lab.load(job.id).runs
    assert not job.wait(0.5)
    assert lab.load(job.id).runs == held
    training.set_pace(job.id, False)
    training.ask(job.id, "run")
    job.wait()
    assert fingerprint(job.id) == fingerprint(lab.train("ppo", steps=20_000, seeds=3))


@pytest.mark.parametrize("agent", ["q-table", "dqn", "ppo"])
def test_training_longer_extends_the_same_curve(agent):
    short = lab.train(agent, seeds=2, steps=3000)
    before = lab.episodes(short)[1]["return"]
    longer = lab.resume(short, steps=9000)
    assert longer.id == short.id
    assert np.array_equal(lab.episodes(longer)[1]["return"][: len(before)], before)
    assert fingerprint(longer) == fingerprint(lab.train(agent, seeds=2, steps=9000))


def test_stopping_tests_what_there_is_and_resuming_finishes_it():
    job = training.start(make_recipe("reinforce", steps=30_000), range(2), watch=True)
    has_begun(job)
    lab.stop(job.id)
    job.wait()
    assert all(run.status == "stopped" and run.test_mean and run.steps < 30_000 for run in lab.load(job.id).runs)
    assert fingerprint(lab.resume(job.id)) == fingerprint(lab.train("reinforce", steps=30_000, seeds=2))
    with pytest.raises(lab.LabError, match="nothing to go on with"):
        lab.resume(job.id)


def test_stopping_a_recomputation_loses_nothing():
    experiment = lab.train("ppo", seeds=2, steps=20_000)
    with runs_held():
        job = continuing.go_on(experiment.id, ENDLESS)
        lab.stop(job.id)
        job.wait()
    for before, after in zip(experiment.runs, lab.load(job.id).runs, strict=True):
        assert after.steps >= before.steps
        assert after.test_mean


def test_changed_code_makes_a_new_experiment(monkeypatch):
    old = lab.train("cem", seeds=1, steps=2000)
    monkeypatch.setattr("cartpole_core.experiments.versions.__version__", "99")
    assert lab.resume(old, steps=9000).id != old.id
    assert lab.load(old) == old


def test_the_verdict_follows_its_definitions():
    found = history(lab.train("dqn", seeds=4, steps=60_000))
    task = found.experiment.recipe.task
    for run in found.experiment.runs:
        checkpoints, episodes = found.checkpoints[run.seed], found.episodes[run.seed]
        assert run.kept_step == max(checkpoints, key=lambda each: (each.score, each.step)).step
        kept = lab.policy(found.experiment, run.seed)
        assert episode_scores(kept, task, stream(run.seed, VALIDATION), 50).mean() == max(
            each.score for each in checkpoints[1:]
        )
        assert episode_scores(kept, task, stream(run.seed, TEST), 100).mean() == run.test_mean
        assert run.solved == (run.test_mean >= 475)
        assert run.steps_to_solve == next(each.step for each in checkpoints[1:] if each.score >= validation_mark(task))
        assert np.array_equal(np.cumsum(episodes["return"]), episodes["step"])
        assert run.steps == 60_000
        with_weights = [each.step for each in checkpoints if each.has_policy]
        assert len(with_weights) == MOST_POLICIES < len(checkpoints)
        assert {0, run.steps_to_solve, run.kept_step, checkpoints[-1].step} <= set(with_weights)


def test_the_three_streams_share_no_number():
    numbers = [
        np.random.default_rng(stream(seed, use)).random(500) for seed in (0, 1) for use in (TRAINING, VALIDATION, TEST)
    ]
    assert len(np.unique(numbers)) == 3000


def test_training_starts_from_its_own_stream(monkeypatch):
    agent, drawn = BUILT_IN["cem"], []

    def learn(settings, task, rng):
        drawn.append(rng.random())
        return agent.learn(settings, task, rng)

    monkeypatch.setitem(registry.BUILT_IN, "cem", replace(agent, learn=learn))
    lab.train("cem", seed=5, seeds=1, steps=10)
    firsts = [np.random.default_rng(stream(5, use)).random() for use in (TRAINING, VALIDATION, TEST)]
    assert [drawn[0] == first for first in firsts] == [True, False, False]


def test_a_stress_map_takes_its_turns_on_the_pool():
    threads = set()

    class Watched(StressMap):
        def _do(self, part):
            threads.add(threading.current_thread().name.rpartition("-")[0])
            super()._do(part)

    study = Watched(linear_rule([0, 0, 1, 1, 0]), Task(), False, 0, {"force": range(1, 30)}, 5)
    study.work()
    assert (threads, study.is_done, np.isfinite(study.means).all()) == ({"cartpole-worker"}, True, True)


def test_until_solved_ends_at_the_first_pass():
    for run in lab.train("ppo", seeds=5, until_solved=True).runs:
        assert 0 < run.steps < 40_000
        assert run.steps_to_solve == (run.steps if run.solved else None)


def test_an_agent_that_does_not_learn_has_one_checkpoint():
    assert [len(each) for each in history(lab.train("random", seeds=2, steps=5)).checkpoints.values()] == [1, 1]


@pytest.mark.parametrize("fault", ["raises", "diverges"])
def test_a_failing_run_harms_no_other(monkeypatch, fault):
    sound = lab.train("cem", seeds=3, steps=9000)
    agent, is_first = BUILT_IN["cem"], iter([True, False, False])

    def learn(*arguments):
        is_doomed = next(is_first)
        for progress in agent.learn(*arguments):
            if is_doomed and progress.steps > 2000:
                yield progress._replace(policy=linear_rule([np.nan] * 5 if fault == "diverges" else 1 / 0))
            yield progress

    monkeypatch.setitem(registry.BUILT_IN, "cem", replace(agent, learn=learn))
    mixed = lab.train("cem", seeds=3, steps=9000, workers=1)
    assert (mixed.runs[0].status, mixed.runs[0].solved) == ("failed", False)
    assert {"raises": "ZeroDivisionError", "diverges": "diverged"}[fault] in mixed.runs[0].error
    assert all(fingerprint(mixed)[seed] == fingerprint(sound)[seed] for seed in (1, 2))


def test_seeds_advance_together_and_a_short_experiment_does_not_wait():
    pool = Pool(1)
    long = training.start(make_recipe("ppo", steps=ENDLESS), range(25), pool=pool)
    wait_until(lambda: lab.load(long.id).runs[0].steps > 10_000)
    assert training.start(make_recipe("cem"), range(3), pool=pool).wait(60)
    runs = lab.load(long.id).runs
    assert [run.status for run in runs] == ["running"] * 20 + ["queued"] * 5
    assert min(run.steps for run in runs[:20]) > max(run.steps for run in runs) / 3
    pool.close()
    long.wait()
    assert {run.status for run in lab.load(long.id).runs} == {"interrupted"}
    assert all(thread.daemon for thread in threading.enumerate() if thread.name.startswith("cartpole"))


@pytest.mark.parametrize("erase", [False, True])
def test_deleting_a_running_experiment_stops_it(erase):
    store, job = open_store(), lab.start("ppo", seeds=2, steps=ENDLESS)
    has_begun(job)
    with pytest.raises(lab.LabError, match="still running"):
        continuing.go_on(job.id)
    store.library.set_deleted([job.id], True)
    if erase:
        store.library.erase([job.id])
    assert job.wait(60)
    assert lab.library() == []
    if not erase:
        store.library.set_deleted([job.id], False)
        assert lab.load(job.id).status == "stopped"
        assert lab.load(job.id).runs[0].episodes


def test_only_what_is_in_the_bin_or_a_draft_can_be_erased():
    store, kept = open_store(), lab.train("random", seeds=1)
    drafts = [training.start(make_recipe("random"), [0], is_draft=True) for _ in range(2)]
    assert all(job.wait() for job in drafts)
    assert [each.id for each in lab.library()] == [kept.id]
    store.library.keep_draft(drafts[0].id)
    store.library.drop_drafts([kept.id, *(job.id for job in drafts)])
    store.library.erase([kept.id])
    assert [each.id for each in lab.library()] == [drafts[0].id, kept.id]
    with pytest.raises(lab.LabError, match="no experiment"):
        lab.load(drafts[1].id)


def test_a_watched_run_makes_up_for_a_busy_pool_but_not_for_a_pause(monkeypatch):
    now = 100.0
    clock, pool = mock.Mock(monotonic=lambda: now), mock.Mock()
    for module in (training, stored_job):
        monkeypatch.setattr(module, "time", clock)
    monkeypatch.setattr(stored_job, "TURN_SECONDS", 60)
    monkeypatch.setattr(training, "watching_pause", lambda _: 1)
    job = training.start(make_recipe("cem", steps=ENDLESS), [0], watch=True, pool=pool)

    def checkpoints_of_a_turn():
        job.release(slot := job.claim(now), update := job.work(slot))
        return len(update.checkpoints)

    assert checkpoints_of_a_turn() == 1
    now += 4
    assert checkpoints_of_a_turn() == 4
    for request in ("pause", "run"):
        open_store().liveness.request(job.id, request)
        now += 30
        job.keep_up(threading.Condition(), is_closing=False)
    assert checkpoints_of_a_turn() == 1
    job.end()

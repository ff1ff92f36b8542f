"""Holding an imported experiment's figures to what its policies earn here, so that a typed-in one shows.

Only a rerun can show that training produced those policies, at those steps.
"""

import math
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from cartpole_core.agents.registry import BUILT_IN, learns
from cartpole_core.errors import LabError
from cartpole_core.experiments import judging
from cartpole_core.experiments.kinds import Arrival, Experiment, Imported, Retest, SavedModel
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import EPISODE, Checkpoint, RunResult, Update
from cartpole_core.experiments.run import judged_scores, mean_score, tested
from cartpole_core.experiments.streams import TEST, VALIDATION
from cartpole_core.experiments.versions import rounds_alike
from cartpole_core.jobs.job import Batch
from cartpole_core.jobs.pool import shared_pool
from cartpole_core.nn.blas import one_blas_thread
from cartpole_core.policies.forms import Policy, from_bytes, has_chances, to_bytes
from cartpole_core.settings import build
from cartpole_core.world.task import Task


def _model_run(policy: Policy, task: Task, samples: bool, seed: int) -> Update:
    if samples and not has_chances(policy):
        raise LabError("Its model has no chances to sample.")
    result = tested(RunResult(seed, "finished", kept_step=0), policy, policy, task, samples)
    checkpoint = Checkpoint(0, 0, 0.0, mean_score(policy, task, seed, VALIDATION, samples), {}, True)
    return Update(result, [np.empty(0, EPISODE)], [checkpoint], {0: to_bytes(policy)})


@one_blas_thread()
def tested_model(name: str, task: Task, judge: str, read_as: str, policies: Mapping[int, Policy]) -> Arrival:
    """Saved models, by seed, as an experiment."""
    recipe = Recipe("saved-model", task=task, judge=judge, reward=task.reward)
    runs = [_model_run(policy, task, recipe.samples, seed) for seed, policy in policies.items()]
    return SavedModel(name, recipe, tuple(run.result for run in runs), "finished", read_as=read_as), runs


def retested(experiment: Experiment, runs: Sequence[Update]) -> Arrival:
    """A saved model claims nothing, so it is simply tested again."""
    if isinstance(experiment, SavedModel):
        policies = {run.result.seed: from_bytes(run.policies[0] or b"") for run in runs}
        again, tests = tested_model("", experiment.recipe.task, experiment.recipe.judge, "", policies)
        return replace(experiment, recipe=again.recipe, runs=again.runs, status=again.status), tests
    if isinstance(experiment, Imported):
        experiment = replace(experiment, retests=_reports(experiment, runs))
    return experiment, runs


def _reports(experiment: Experiment, runs: Sequence[Update]) -> tuple[Retest, ...]:
    reports, places = dict[int, Retest](), range(len(runs))

    def inspect(place: int) -> None:
        reports[place] = _Inspector(experiment, runs[place]).report()

    shared_pool().finish(Batch(inspect, deque(places), len(runs), math.inf))
    return tuple(reports[place] for place in places)


class _Inspector:
    def __init__(self, experiment: Experiment, run: Update) -> None:
        self._experiment, self._recipe, self._task = experiment, experiment.recipe, experiment.recipe.task
        self._run, self._result = run, run.result
        self._is_exact = rounds_alike(experiment.versions)
        self._played: dict[tuple[int, int, bool], np.ndarray] = {}

    def report(self) -> Retest:
        result, policies, is_tested = self._result, self._run.policies, self._result.test_mean is not None
        problem = next(filter(None, self._unearned_scores()), None) or next(self._contradictions(), None)
        kept, final = (
            float(self._play(step, TEST, self._recipe.samples).mean()) if is_tested and step in policies else None
            for step in (result.kept_step or 0, max(policies, default=0))
        )
        return Retest(result.seed, problem is None, problem, kept, final, result.steps_to_solve in (None, *policies))

    def _play(self, step: int, purpose: int, sample: bool) -> np.ndarray:
        if (key := (step, purpose, sample)) not in self._played:
            policy = from_bytes(self._run.policies[step] or b"")
            self._played[key] = judged_scores(
                policy, self._task, self._result.seed, purpose, sample and has_chances(policy)
            )
        return self._played[key]

    def _earns(self, stored: float, scores: np.ndarray, mark: float) -> bool:
        """Another processor rounds differently, which the pole can amplify to sampling error."""
        gap, one_episode = abs(scores.mean() - stored), self._task.max_steps / len(scores)
        if self._is_exact:
            return bool(gap < 1e-6)
        if scores.mean() < mark <= stored:  # A verdict may not rest on more than a few episodes' luck.
            return bool(gap <= 3 * one_episode)
        return bool(gap <= 4 * scores.std() * math.sqrt(2 / len(scores)) + one_episode)

    def _unearned_scores(self) -> Iterator[str | None]:
        result, samples, checkpoints = self._result, self._recipe.samples, self._run.checkpoints
        last = checkpoints[-1].step if checkpoints else None
        yield self._doubt("a test mean", result.test_mean, result.kept_step, TEST, samples)
        yield self._doubt("a greedy test mean", result.greedy_test_mean, result.kept_step, TEST, False)
        yield self._doubt("a sampled test mean", result.sampled_test_mean, result.kept_step, TEST, True)
        yield self._doubt("a final test mean", result.last_test_mean, last, TEST, samples)
        for each in (each for each in checkpoints if each.has_policy):
            yield self._doubt(f"at step {each.step:,} a validation score", each.score, each.step, VALIDATION, samples)

    def _doubt(self, name: str, stored: float | None, step: int | None, purpose: int, sample: bool) -> str | None:
        if stored is None:
            return None
        if step is None or step not in self._run.policies:
            return f"claims {name} without the policy that earned it"
        scores = self._play(step, purpose, sample)
        mark = self._task.pass_mark if purpose == TEST else judging.validation_mark(self._task)
        is_earned = self._earns(stored, scores, mark)
        return None if is_earned else f"claims {name} of {stored:.1f}, and scored {scores.mean():.1f} on import"

    def _contradictions(self) -> Iterator[str]:
        result, checkpoints, episodes = self._result, self._run.checkpoints, self._run.episodes[0]
        is_old = self._experiment.is_by_first_version
        if result.solved != judging.is_solved(self._task, result._replace(steps=0) if is_old else result):
            yield f"claims to be {'' if result.solved else 'not '}solved, which its test mean does not bear out"
        if "finished" in (result.status, self._experiment.status) and result.counted_mean is None:
            yield "claims to be finished, and has no test mean"
        if result.steps_to_solve != judging.solving_step(self._task, result, checkpoints):
            yield "claims steps to solve that do not follow from its checkpoints"
        if not is_old and judging.first_pass(self._task, checkpoints) not in (None, *self._run.policies):
            yield "claims a first pass without the policy that earned it"
        kept = next((each for each in checkpoints if each.step == result.kept_step), None)
        if kept and kept.score < judging.best_checkpoint(checkpoints).score:
            yield "keeps a checkpoint that is not its best"
        budget = self._recipe.budget if learns(self._recipe.agent) and not is_old else math.inf
        if (checkpoints and checkpoints[-1].step > min(result.steps, budget)) or (
            episodes["step"] > result.steps
        ).any():
            yield "has a checkpoint or an episode past its last step"
        if result.episodes > (self._recipe.episode_budget or math.inf):
            yield "has more episodes than its budget"
        if (agent := BUILT_IN.get(self._recipe.agent)) and agent.fixed_policy:
            spelled_out = to_bytes(agent.fixed_policy(build(agent.settings, self._recipe.settings)))
            if any(policy != spelled_out for policy in self._run.policies.values()):
                yield f"has a policy that is not the one that these settings of {agent.key} give"
        if result.episode_stride == 1:
            highest = [episodes[name].max() if len(episodes) else None for name in ("return", "score")]
            if [result.best_return, result.luckiest_score] != highest:
                yield "claims a luckiest episode that is not among its episodes"
            ended = np.searchsorted(episodes["step"], [each.step for each in checkpoints], "right")
            if any(abs(count - each.episode) > 1 for count, each in zip(ended, checkpoints, strict=True)):
                yield "has checkpoints whose steps do not fit its episodes"

"""The one run loop: budget, checkpoints, validation and test. Agents only learn."""

import math
import time
from typing import NamedTuple

import numpy as np

from cartpole_core.agents.contract import Agent, Learning, Progress
from cartpole_core.agents.registry import get_agent
from cartpole_core.errors import LabError
from cartpole_core.experiments import judging
from cartpole_core.experiments.journal import Journal
from cartpole_core.experiments.recipes import Recipe
from cartpole_core.experiments.records import LIVE, Checkpoint, RunResult, Status, Turn, Update
from cartpole_core.experiments.streams import TEST, TRAINING, VALIDATION, stream
from cartpole_core.jit import work_clock
from cartpole_core.nn.blas import one_blas_thread
from cartpole_core.policies.forms import Policy, has_chances, is_finite, to_bytes
from cartpole_core.policies.rollout import episode_scores
from cartpole_core.settings import build
from cartpole_core.world.task import Task


def judged_scores(policy: Policy, task: Task, seed: int, purpose: int, sample: bool) -> np.ndarray:
    """Of a seed's VALIDATION or TEST episodes."""
    episodes = judging.TEST_EPISODES if purpose == TEST else judging.VALIDATION_EPISODES
    return episode_scores(policy, task, stream(seed, purpose), episodes, sample)


def mean_score(policy: Policy, task: Task, seed: int, purpose: int, sample: bool) -> float:
    return float(judged_scores(policy, task, seed, purpose, sample).mean())


def tested(result: RunResult, kept: Policy, final: Policy, task: Task, samples: bool) -> RunResult:
    """With its test means and its verdict."""
    greedy = mean_score(kept, task, result.seed, TEST, sample=False)
    sampled = mean_score(kept, task, result.seed, TEST, sample=True) if has_chances(kept) else None
    mean = sampled if samples else greedy
    result = result._replace(
        test_mean=mean,
        greedy_test_mean=greedy,
        sampled_test_mean=sampled,
        last_test_mean=mean if final is kept else mean_score(final, task, result.seed, TEST, samples),
    )
    return result._replace(solved=judging.is_solved(task, result))


class _Moment(NamedTuple):
    """Where learning stood after a chunk."""

    step: int
    episodes: int
    policy: Policy
    diagnostics: dict[str, float]


class Run:
    """One seed of a recipe, advanced a chunk at a time by whichever thread has its turn."""

    def __init__(self, recipe: Recipe, seed: int, keep_policies: bool = True, agent: Agent | None = None) -> None:
        self.recipe, self.seed = recipe, seed
        self.status: Status = "running"
        self.steps = 0
        self._agent, self._keep_policies = agent, keep_policies
        self._learning: Learning | None = None
        self._latest: _Moment | None = None
        self._untrained: Policy | None = None  # the policy of step 0
        self._kept: _Moment | None = None
        self._seconds, self._due = 0.0, 0
        self._journal, self._result = Journal(seed), RunResult(seed)

    @property
    def is_over(self) -> bool:
        return self.status not in LIVE

    @property
    def episodes(self) -> int:
        return self._journal.episode_count

    @property
    def checkpoints(self) -> list[Checkpoint]:
        return self._journal.whole.checkpoints

    def advance(self, stop: bool = False) -> None:
        """Does one chunk, or with `stop` ends the run here. A fault fails this run alone."""
        began = work_clock()
        try:
            if stop:
                self._end("stopped")
            elif self._learn():
                self._end("finished")
        except Exception as error:
            reason = str(error) if isinstance(error, LabError) else f"{type(error).__name__}: {error}"
            self.status, self._result = "failed", self._result._replace(error=reason)
        self._seconds += work_clock() - began
        if self._journal.is_behind:
            self._file()
        if self.is_over:
            self.close()

    @one_blas_thread()  # once a turn, so that the count does not change at every chunk
    def take_turn(self, turn: Turn) -> Update:
        """Returns all that is new."""
        deadline, enough = time.monotonic() + turn.seconds, len(self.checkpoints) + turn.most_checkpoints
        while True:
            self.advance(turn.stop)
            if self.is_over or len(self.checkpoints) >= enough or time.monotonic() >= deadline:
                self._file()
                return self._journal.take_news()

    def close(self) -> None:
        if self._learning:
            self._learning.close()

    def whole(self) -> Update:
        self._file()
        return self._journal.whole

    def _file(self) -> None:
        self._journal.file(self._result._replace(status=self.status, steps=self.steps, seconds=self._seconds))

    def _learn(self) -> bool:
        """Returns whether the run is complete."""
        agent = self._agent = self._agent or get_agent(self.recipe.agent)
        if self._learning is None:
            rng = np.random.default_rng(stream(self.seed, TRAINING))
            settings = build(agent.settings, self.recipe.settings)
            self._learning = agent.learn(settings, self.recipe.practice, rng)
        asked = work_clock()
        try:
            progress = next(self._learning)
        except StopIteration:
            return True
        if agent.is_yours:  # Count the other process's work, and not the wait for it.
            self._seconds += (progress.seconds if progress else 0) - (work_clock() - asked)
        if progress is None:
            return False
        budget = self._where_the_budget_ends(progress.episodes)
        if progress.steps > budget and agent.fixed_policy is None:
            # What this chunk learned, it learned from more steps than it was given.
            self.steps = budget
            self._journal.add_episodes(progress.episodes[progress.episodes[:, 0] <= budget])
            return True
        self._record(progress)
        if self._latest and self._latest.step >= self._due and self._latest.policy is not self._untrained:
            self._checkpoint(self._latest)
            if self.recipe.until_solved and judging.has_passed(self.recipe.task, self.checkpoints[-1]):
                return True
        return self.steps >= budget

    def _where_the_budget_ends(self, episodes: np.ndarray) -> int:
        """A budget in episodes becomes one in steps, once its last episode has ended."""
        left = (self.recipe.episode_budget or math.inf) - self.episodes
        return min(self.recipe.budget, int(episodes[int(left) - 1, 0])) if left <= len(episodes) else self.recipe.budget

    def _record(self, progress: Progress) -> None:
        self.steps, policy = progress.steps, progress.policy
        self._journal.add_episodes(progress.episodes)
        if not ((policy is None or is_finite(policy)) and all(map(math.isfinite, progress.diagnostics.values()))):
            raise LabError(
                f"It diverged at step {self.steps:,}: its numbers became infinite or NaN. Try a lower learning rate."
            )
        if policy is None:
            return
        if self.recipe.samples and not has_chances(policy):
            raise LabError("Its policy's scores are not logits, so it has no chances to sample. Judge it greedily.")
        self._latest = _Moment(self.steps, self.episodes, policy, dict(progress.diagnostics))

    def _checkpoint(self, moment: _Moment) -> None:
        (step, episodes, policy, diagnostics), task = moment, self.recipe.task
        score = mean_score(policy, task, self.seed, VALIDATION, self.recipe.samples)
        checkpoint = Checkpoint(step, episodes, self._seconds, score, diagnostics, self._keep_policies)
        self._journal.add_checkpoint(checkpoint, to_bytes(policy) if self._keep_policies else None)
        if judging.best_checkpoint(self.checkpoints) is checkpoint:
            self._kept, self._result = moment, self._result._replace(kept_step=step)
        if self._keep_policies:  # The first pass is spared so that steps to solve can be checked.
            self._journal.thin_policies(spared=(self._result.kept_step, judging.first_pass(task, self.checkpoints)))
        if step == 0:
            self._untrained = policy
        self._due = judging.next_due(step)

    def _end(self, status: Status) -> None:
        if self._latest is None and status == "finished":
            raise LabError(
                f"The budget ended before the first yield: {self.recipe.agent} used up its {self.steps:,} steps "
                "without yielding a policy. Yield one now and then, inside the loop of learn."
            )
        if self._latest and (self.steps or status == "finished"):
            if not self.checkpoints or self.checkpoints[-1].step < self._latest.step:
                self._checkpoint(self._latest)
            self._test(self._latest.policy)
        self.status = status

    def _test(self, final: Policy) -> None:
        assert self._kept is not None
        task = self.recipe.task
        result = tested(self._result._replace(steps=self.steps), self._kept.policy, final, task, self.recipe.samples)
        self._result = result._replace(steps_to_solve=judging.solving_step(task, result, self.checkpoints))


@one_blas_thread()
def run_to_end(recipe: Recipe, seed: int, keep_policies: bool = False) -> Update:
    """A whole run on this thread, stored nowhere."""
    run = Run(recipe, seed, keep_policies)
    while not run.is_over:
        run.advance()
    return run.whole()

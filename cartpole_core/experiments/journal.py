"""What a run writes down, thinned so that it never takes more than 30 MB."""

from collections.abc import Collection

import numpy as np

from cartpole_core.experiments.records import EPISODE, Checkpoint, RunResult, Update

MOST_EPISODES = 300_000  # 8.4 MB
MOST_POLICIES, MOST_POLICY_BYTES = 24, 20_000_000  # Three of the widest network fit.


class Journal:
    def __init__(self, seed: int) -> None:
        self.whole = Update(RunResult(seed), replaces=True)
        self._news = Update(RunResult(seed), replaces=True)
        self.episode_count = 0
        self._chunks: list[np.ndarray] = []  # Filing costs more than a short chunk, so they wait.

    @property
    def is_behind(self) -> bool:
        return self.episode_count - self.whole.result.episodes > MOST_EPISODES

    def add_episodes(self, episodes: np.ndarray) -> None:
        if len(episodes):
            self.episode_count += len(episodes)
            self._chunks.append(episodes)

    def add_checkpoint(self, checkpoint: Checkpoint, policy: bytes | None) -> None:
        for update in (self.whole, self._news):
            update.checkpoints.append(checkpoint)
            if policy:
                update.policies[checkpoint.step] = policy

    def thin_policies(self, spared: Collection[int | None]) -> None:
        """Forgets the weights that leave the smallest gap. Step 0's go last; the newest and the `spared` never."""
        policies = self.whole.policies
        places = {each.step: place for place, each in enumerate(self.whole.checkpoints)}
        while len(policies) > MOST_POLICIES or sum(map(len, filter(None, policies.values()))) > MOST_POLICY_BYTES:
            held = list(policies)
            gaps = {
                step: places[held[index + 1]] - places[held[index - 1]] if index else len(places)
                for index, step in enumerate(held[:-1])
                if step not in spared
            }
            if not gaps:
                return
            step = min(gaps, key=gaps.__getitem__)
            del policies[step]
            self._news.policies[step] = None

    def file(self, result: RunResult) -> None:
        """Brings the episodes and their figures up to the moment of `result`."""
        before = self.whole.result
        best, stride = (before.best_return, before.luckiest_score), before.episode_stride
        if self._chunks:
            rows, self._chunks = np.concatenate(self._chunks), []
            highest = rows[:, 1:].max(axis=0)
            best = tuple((highest if best[0] is None else np.maximum(highest, np.array(best))).tolist())
            rows = rows[-before.episodes % stride :: stride]
            block = np.empty(len(rows), EPISODE)
            block["step"], block["return"], block["score"] = rows.T
            block["seconds"] = np.interp(rows[:, 0], (before.steps, result.steps), (before.seconds, result.seconds))
            self.whole.episodes.append(block)
            self._news.episodes.append(block)
        while self.episode_count > stride * MOST_EPISODES:
            stride *= 2
            self.whole.episodes = [np.concatenate(self.whole.episodes)[::2].copy()]
            self._news.extend(self.whole)
        self.whole.result = result._replace(
            episodes=self.episode_count, best_return=best[0], luckiest_score=best[1], episode_stride=stride
        )

    def take_news(self) -> Update:
        """Hands over all that is new since the last call."""
        news, self._news = self._news, Update(self.whole.result)
        news.result = self.whole.result
        return news


def is_continued_by(old: Update, new: Update) -> bool:
    """Whether the whole run `new` begins with the episodes, scores and policies of `old`."""
    stride = max(old.result.episode_stride, new.result.episode_stride)
    before, after = (
        np.concatenate([np.empty(0, EPISODE), *run.episodes])[["step", "return", "score"]][
            :: stride // run.result.episode_stride
        ]
        for run in (old, new)
    )
    scores = {each.step: (each.episode, each.score) for each in new.checkpoints}
    # A run's last checkpoint falls wherever it ended, so a longer run need not have it.
    shared = [each for each in old.checkpoints if each.step in scores or each is not old.checkpoints[-1]]
    return (
        np.array_equal(before, after[: len(before)])
        and all(scores.get(each.step) == (each.episode, each.score) for each in shared)
        and all(new.policies.get(step) in (None, policy) for step, policy in old.policies.items())
    )

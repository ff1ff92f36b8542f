"""A lesson's live picture: one seed of a set-up, trained again whenever its one slider moves."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.replays import Start, scores_of, typical_episode
from cartpole_core.errors import LabError
from cartpole_core.exchange.links import PHYSICS, REWARD, SET, setup_from
from cartpole_core.experiments.recipes import BUDGET, FIRST_SEED
from cartpole_core.experiments.run import run_to_end
from cartpole_core.policies.episode import Episode
from cartpole_core.settings import Setting, Value, fields
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import Physics

_RENAMED = {
    "steps": replace(BUDGET, label="Steps of training", help="How long this one seed has learned."),
    "seed": replace(FIRST_SEED, label="Seed", help="The same seed always gives the same run."),
}


class Trial(NamedTuple):
    policy: bytes  # the one that training ended on
    mean: float  # over the test episodes
    episode: Episode  # a typical one of them


@lru_cache(maxsize=256)
def _trained(link: tuple[tuple[str, Value], ...]) -> bytes:
    recipe, seeds = setup_from(dict(link))
    run = run_to_end(recipe, seeds[0], keep_policies=True)
    if run.result.error or not (policy := run.policies.get(run.checkpoints[-1].step)):
        raise LabError(run.result.error or "It has no policy yet.")
    return policy


def _trial(trained_on: dict[str, Value], played_on: dict[str, Value]) -> Trial:
    policy, (recipe, seeds) = _trained(tuple(trained_on.items())), setup_from(played_on)
    mean = float(scores_of(policy, recipe.task, Start(seeds[0]), recipe.samples).mean())
    return Trial(policy, mean, typical_episode(policy, recipe, seeds[0]))


@dataclass(frozen=True)
class Demo:
    says: str
    players: dict[str, dict[str, Any]]  # by label, the parts of a Train page's address
    slider: str  # the part that the slider sets, for the first player alone
    stops: list[Any]
    start: Any
    value_map: bool = False
    only_when_played: bool = False  # Then it sets that for every player, after training.

    @property
    def setting(self) -> Setting:
        """Held to the range of the stops, in which a run is quick."""
        agent = get_agent(next(iter(self.players.values()))["agent"])
        declared = {SET + name: each for name, each in agent.fields.items()}
        declared |= {PHYSICS + name: each for name, each in fields(Physics).items()}
        declared |= {REWARD + name: replace(each, label=f"Weight of {name}") for name, each in fields(Reward).items()}
        return replace((declared | _RENAMED)[self.slider], low=self.stops[0], high=self.stops[-1])

    def trials(self, value: Value) -> dict[str, Trial]:
        trials = {}
        for place, (label, link) in enumerate(self.players.items()):
            moved = link | {self.slider: value} if self.only_when_played or not place else link
            trials[label] = _trial(link if self.only_when_played else moved, moved)
        return trials

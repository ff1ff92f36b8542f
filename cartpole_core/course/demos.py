"""A lesson's live picture: one seed of a set-up, trained again whenever its one slider moves."""

from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from cartpole_core.agents.registry import get_agent
from cartpole_core.analysis.replays import Start, scores_of, typical_episode
from cartpole_core.errors import LabError
from cartpole_core.exchange.links import PHYSICS, SET, setup_from
from cartpole_core.experiments.recipes import BUDGET, FIRST_SEED
from cartpole_core.experiments.run import run_to_end
from cartpole_core.policies.episode import Episode
from cartpole_core.settings import Setting, Value, fields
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
def _trial(link: tuple[tuple[str, Value], ...]) -> Trial:
    recipe, seeds = setup_from(dict(link))
    run = run_to_end(recipe, seeds[0], keep_policies=True)
    if run.result.error or not (policy := run.policies.get(run.checkpoints[-1].step)):
        raise LabError(run.result.error or "It has no policy yet.")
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

    @property
    def setting(self) -> Setting:
        """Held to the range of the stops, in which a run is quick."""
        agent = get_agent(next(iter(self.players.values()))["agent"])
        declared = {SET + name: each for name, each in agent.fields.items()}
        declared |= {PHYSICS + name: each for name, each in fields(Physics).items()}
        return replace((declared | _RENAMED)[self.slider], low=self.stops[0], high=self.stops[-1])

    def trials(self, value: Value) -> dict[str, Trial]:
        return {
            label: _trial(tuple((link | ({} if place else {self.slider: value})).items()))
            for place, (label, link) in enumerate(self.players.items())
        }

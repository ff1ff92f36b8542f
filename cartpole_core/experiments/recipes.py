"""A recipe: all that decides a run, apart from its seed."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from cartpole_core.experiments.records import RunResult
from cartpole_core.limits import MAX_EPISODES, MAX_FIRST_SEED, MAX_SEEDS, MAX_STEPS
from cartpole_core.settings import Setting, Values, plain, show
from cartpole_core.world.practice import Practice
from cartpole_core.world.rewards import Reward
from cartpole_core.world.task import Physics, Ranges, Task

# How validation and test play a policy: drawing each push by its chance, or taking the likelier.
SAMPLED, GREEDY = "sampled", "greedy"
# fmt: off
SEEDS = Setting(
    "Seeds", "How many times to train from scratch, each with different luck. One seed proves little.",
    1, MAX_SEEDS, log=True, name="seeds", kind=int, default=10,
)
FIRST_SEED = Setting(
    "First seed", "The same seed always gives the same run. Change it for fresh luck.",
    0, MAX_FIRST_SEED, name="seed", kind=int, default=0,
)
BUDGET = Setting(
    "Budget (steps)",
    "How many pushes each seed may learn from. A batch that ends past it does not count. "
    "A longer budget extends the same curve.",
    1, MAX_STEPS, log=True, name="steps", kind=int,
)
EPISODE_BUDGET = Setting(
    "Budget (episodes)",
    "How many episodes each seed may learn from. A batch that ends past it does not count. "
    "Seeds whose episodes last longer get more steps.",
    1, MAX_EPISODES, log=True, name="episodes", kind=int, default=500,
)
UNTIL_SOLVED = Setting(
    "Stop when solved", "Ends each seed at its first checkpoint that passes validation.",
    name="until_solved", kind=bool, default=False,
)
JUDGE = Setting(
    "Judge",
    "How validation and test play the policy. Sampled draws each push by its chance, as training does. "
    "Greedy takes the likelier push, which can turn the faintest preference into a perfect rule.",
    choices=(SAMPLED, GREEDY), name="judge", kind=str,
)
# fmt: on


@dataclass(frozen=True)
class Recipe:
    agent: str
    settings: Values = field(default_factory=dict)
    task: Task = field(default_factory=Task)
    budget: int = 0  # in steps
    until_solved: bool = False
    preset: str | None = None  # only a label: `settings` is complete
    judge: str = GREEDY
    # These shape training alone.
    reward: Reward = field(default_factory=lambda: Task().reward)
    randomise: Ranges = ()
    episode_steps: int | None = None  # None is the task's own.
    episode_budget: int | None = None  # A run ends at whichever budget it reaches first.

    @property
    def practice(self) -> Practice:
        return Practice(self.task.name, self.task.physics, self.reward, self.randomise, self.episode_steps)

    @property
    def budgets(self) -> dict[str, int]:
        """As the arguments of `train`. Episodes alone leave the steps at their limit."""
        if self.episode_budget is None:
            return {"steps": self.budget}
        return ({"steps": self.budget} if self.budget < MAX_STEPS else {}) | {"episodes": self.episode_budget}

    @property
    def budget_in_words(self) -> str:
        return " or ".join(f"{amount:,} {unit[: -1 if amount == 1 else None]}" for unit, amount in self.budgets.items())

    @property
    def most_steps(self) -> int:
        """What the budget comes to if every episode lasts to the time limit."""
        return min(self.budget, (self.episode_budget or MAX_STEPS) * self.practice.max_steps)

    def share_spent(self, steps: int, episodes: int) -> float:
        return max(steps / max(self.budget, 1), episodes / self.episode_budget if self.episode_budget else 0)

    def is_spent_by(self, run: RunResult) -> bool:
        return self.share_spent(run.steps, run.episodes) >= 1

    @property
    def samples(self) -> bool:
        return self.judge == SAMPLED

    @property
    def pays_its_score(self) -> bool:
        """Whether each episode's return is its score, as in Gymnasium's CartPole."""
        return not self.task.has_goal and self.reward == self.task.reward

    def to_json(self) -> dict[str, Any]:
        return {
            "agent": self.agent,
            "preset": self.preset,
            "settings": self.settings,
            "task": self.task.name,
            "physics": plain(self.task.physics),
            "budget": self.budget,
            "episode_budget": self.episode_budget,
            "until_solved": self.until_solved,
            "judge": self.judge,
            "reward": plain(self.reward),
            "randomise": {name: ends for name, *ends in self.randomise},
            "episode_steps": self.episode_steps,
        }

    @classmethod
    def from_json(cls, data: Mapping[str, Any]) -> "Recipe":
        task = Task(data["task"], Physics(**data["physics"]))
        rest = (data[key] for key in ("budget", "until_solved", "preset", "judge"))
        ranges = tuple((name, low, high) for name, (low, high) in data["randomise"].items())
        practice = Reward(**data["reward"]), ranges, data["episode_steps"], data["episode_budget"]
        return cls(data["agent"], data["settings"], task, *rest, *practice)  # type: ignore[call-arg]


def seed_range(first: object, count: object) -> range:
    start = int(FIRST_SEED.check(first))
    return range(start, start + int(SEEDS.check(count)))


def differences(recipe: Recipe, usual: Recipe) -> dict[str, Any]:
    """The arguments of `train` that give `recipe`, where `usual` is what its agent, preset and task alone give."""
    found = {
        "preset": recipe.preset,
        "settings": {name: value for name, value in recipe.settings.items() if value != usual.settings.get(name)},
        "task": recipe.task.name != Task().name and recipe.task.name,
        "physics": recipe.task.changed_physics,
        "reward": {
            name: each for name, each in plain(recipe.reward).items() if each != getattr(recipe.task.reward, name)
        },
        "randomise": {name: tuple(ends) for name, *ends in recipe.randomise},
        "episode_steps": recipe.episode_steps,
        **(recipe.budgets if recipe.budgets != usual.budgets else {}),
        "until_solved": recipe.until_solved,
        "judge": recipe.judge != usual.judge and recipe.judge,
    }
    return {name: value for name, value in found.items() if value}


def in_words(arguments: Mapping[str, Any]) -> list[str]:
    """`differences`, as a preset's and a task's name and then NAME=VALUE for the rest."""
    words = [arguments[name] for name in ("preset", "task") if name in arguments]
    for name, value in arguments.items():
        if name not in ("preset", "task"):
            words += [
                f"{key}={show(each)}" for key, each in (value if isinstance(value, dict) else {name: value}).items()
            ]
    return words

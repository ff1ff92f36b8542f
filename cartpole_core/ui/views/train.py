"""The Train page: a set-up, and the experiment that is shown beside it."""

import threading
import time
from collections.abc import Callable, Mapping

from cartpole_core.agents.registry import DEFAULT_AGENT, agent_keys, get_agent
from cartpole_core.analysis.wording import differences_in_words
from cartpole_core.course.attempts import mark_when_done
from cartpole_core.course.challenges import Challenge, get_challenge
from cartpole_core.errors import LabError
from cartpole_core.exchange.links import link_of, setup_from, sift
from cartpole_core.experiments.kinds import Experiment, Trained
from cartpole_core.experiments.recipes import BUDGET, EPISODE_BUDGET, Recipe
from cartpole_core.experiments.versions import changed_versions
from cartpole_core.jobs import continuing, training
from cartpole_core.jobs.drafts import next_ghost
from cartpole_core.jobs.setups import Setup, checked_again
from cartpole_core.jobs.stored_job import StoredJob
from cartpole_core.settings import show
from cartpole_core.store import open_store
from cartpole_core.store.liveness import Request
from cartpole_core.ui.views.lineup import Lineup, Player
from cartpole_core.ui.views.lookup import find, why_absent
from cartpole_core.ui.views.view import Address, View, present
from cartpole_core.visitors import may_change

BUDGETS = (BUDGET.name, EPISODE_BUDGET.name)
_FIRST_POINTS_SECONDS = 0.08  # Worth the wait: the next redraw is three times as far off.
_SAME_PRESS_SECONDS = 1.0


def setup_of(experiment: Experiment) -> Setup:
    return Setup(experiment.recipe, experiment.seeds)


def problem_with(agent: str | None) -> str | None:
    return get_agent(agent).problem if agent and agent in agent_keys() else None


class TrainView(View):
    def __init__(self, lineup: Lineup) -> None:
        super().__init__()
        self.link: Address = {}  # the set-up, which Tune starts from too
        self.player: Player | None = None  # the last experiment, with the seed and checkpoint to replay
        self.challenge: Challenge | None = None  # It locks most of the set-up, and chooses the seeds.
        self.is_drafting, self.is_watching = False, True
        self.error: str | None = None  # of the last button
        self._lineup, self._ghost_id = lineup, ""
        self._trained_link: Address | None = None
        self._trained_at = -_SAME_PRESS_SECONDS
        self._refusal = ""
        self._wishes: list[Callable[[], None]] = []
        self._settling = threading.Lock()  # Streamlit starts a rerun before the last one has stopped.

    # What is shown

    @property
    def setup(self) -> Setup:
        return self.challenge.setup_of(self.link) if self.challenge else self.practice_setup

    @property
    def practice_setup(self) -> Setup:
        """On ordinary seeds, even in a challenge."""
        try:
            return setup_from(self.link)
        except LabError:  # An agent's file was edited or removed, or two parts no longer fit together.
            self.link, self.problems = sift(self.link)
            return setup_from(self.link)

    @property
    def latest(self) -> Experiment | None:
        return find(self.player.experiment) if self.player else None

    @property
    def shown(self) -> Experiment | None:
        """Another agent's results never stand under this one's title. They come back with that agent."""
        latest, agent = self.latest, self.link.get("agent", DEFAULT_AGENT)
        is_orphan = latest is not None and latest.recipe.agent not in agent_keys() and "agent" not in self.link
        return latest if latest and (latest.recipe.agent == agent or is_orphan) else None

    @property
    def ghost(self) -> Experiment | None:
        if (shown := self.shown) is None:
            return self.latest
        return None if self._ghost_id == shown.id else find(self._ghost_id)

    def ghost_name(self, ghost: Experiment, shown: Experiment | None) -> str:
        """What sets it apart from the experiment in front of it."""
        if shown is None or shown.recipe.agent != ghost.recipe.agent:
            return ghost.name
        return ", ".join(self._differences(setup_of(ghost), setup_of(shown))) or "the same settings"

    def earlier_settings(self, shown: Experiment) -> list[str]:
        """Those that the results came from, where the controls now say otherwise."""
        setup = self.setup
        return self._differences(setup_of(shown), setup) if shown.recipe.agent == setup.recipe.agent else []

    def _differences(self, setup: Setup, other: Setup) -> list[str]:
        """A challenge's seeds follow from the rest, so they are no choice."""
        unseeded = differences_in_words(setup._replace(seeds=other.seeds), other)
        return unseeded if self.challenge and unseeded else differences_in_words(setup, other)

    def address(self) -> Address:
        shown, challenge = self.shown, self.challenge
        link = self.link if problem_with(self.link.get("agent")) else link_of(self.practice_setup)
        watched = str(self.player).partition(":")[2] if shown else None
        return present(challenge=challenge and challenge.key) | link | present(id=shown and shown.id, replay=watched)

    def adopt(self, address: Address) -> None:
        """An id with no agent stands for that experiment's own set-up, and a challenge with none for its first."""
        link = {key: value for key, value in address.items() if key not in ("id", "replay", "challenge")}
        named, self.problems, self.challenge = address.get("id"), [], None
        self.player, found = Player(named) if named else None, find(named)
        if isinstance(found, Trained):
            with self.forgiving():
                self.watch(Player.parsed(found.id, *address.get("replay", "").split(":")))
            with self.forgiving():
                link = link if "agent" in link else link_of(Setup(checked_again(found.recipe), found.seeds)) | link
        if "challenge" in address:
            with self.forgiving():
                self.challenge = get_challenge(address["challenge"])
                link = link if "agent" in link else self.challenge.first_link | link
        if problem_with(link.get("agent")):  # Its settings cannot be checked until it is mended.
            self.link = link
            return
        self.link, problems = sift(link)
        self.problems += problems
        self._hold_to_the_rules(self.challenge.first_link if self.challenge else {})
        self._trained_link = link_of(self.setup) if found else None

    def _hold_to_the_rules(self, otherwise: Address) -> None:
        if self.challenge and not problem_with(self.link.get("agent")):
            self.link = {key: each for key, each in self.link.items() if key not in ("seed", "seeds")}
            self.link["steps"] = str(self.challenge.budget)
            if broken := self.challenge.broken_rule(self.practice_setup.recipe):
                self.link, self.problems = otherwise, [*self.problems, broken]

    def refuse_wishes(self, reason: str) -> None:
        """A click that came with a value that could not be taken must not run the old one."""
        self._refusal = reason

    def settle(self) -> None:
        with self._settling:
            if self.player and not isinstance(self.latest, Trained):
                self.problems = [*self.problems, f"{why_absent(self.player.experiment)} Train runs the set-up again."]
                self.player = None
            if problem_with(self.link.get("agent")):
                return
            wishes, self._wishes = self._wishes, []
            self.error, refusal, self._refusal = None, self._refusal, ""
            try:
                if refusal and self.train in wishes:
                    raise LabError(f"Nothing was started. {refusal}")
                if self.is_drafting and self._trained_link != link_of(self.setup) and self.train not in wishes:
                    self._start(is_draft=True)
                for wish in wishes:
                    wish()
            except LabError as error:
                self.error = str(error)

    # What the controls do

    def change(self, name: str, value: object, resets: tuple[str, ...] = ()) -> None:
        self.change_all({name: value}, resets)

    def change_all(self, parts: Mapping[str, object], resets: tuple[str, ...] = ()) -> None:
        """`resets` are the starts of the names of parts that return to their defaults."""
        before = self.link
        kept = {key: old for key, old in before.items() if not key.startswith(resets)}
        self.link, self.problems = kept | {name: show(value) for name, value in parts.items()}, []
        self._hold_to_the_rules(before)

    def open(self, setup: Setup, experiment: Experiment | None = None) -> None:
        """A challenge stays open if its rules allow the set-up."""
        stays = self.challenge and not self.challenge.broken_rule(setup.recipe) and self.challenge.key
        self.adopt(link_of(setup) | present(id=experiment and experiment.id, challenge=stays or None))

    def return_to_latest(self) -> None:
        if latest := self.latest:
            self.open(Setup(checked_again(latest.recipe), latest.seeds), latest)

    def leave_challenge(self) -> None:
        self.link, self.challenge = link_of(self.setup), None

    def watch(self, player: Player) -> None:
        self.player = player
        self._lineup.lead_with(player)

    def set_pace(self, is_watching: bool) -> None:
        self.is_watching = is_watching
        training.set_pace(self.player.experiment if self.player else "", is_watching)

    def wish(self, action: Callable[[], None]) -> None:
        """A button acts in `settle`, since its click may arrive together with a slider's last move, and before it."""
        self._wishes.append(action)

    def train(self) -> None:
        shown = self.shown
        is_kept = shown and shown.kind != "draft" and may_change(shown.owner)
        is_same = shown and is_kept and not self.earlier_settings(shown) and not changed_versions(shown)
        if shown and is_same and shown.is_live:
            self.ask("run")
        elif not (is_same and time.monotonic() - self._trained_at < _SAME_PRESS_SECONDS):
            self._start(is_draft=False)

    def ask(self, request: Request) -> None:
        if shown := self.shown:
            training.ask(shown.id, request)

    def keep(self) -> None:
        if shown := self.shown:
            open_store().library.keep_draft(shown.id)

    def longer(self, shown: Experiment) -> Recipe:
        """With the budget that the control says if that is more, and otherwise twice as much."""
        chosen, had = self.setup.recipe.budgets, shown.recipe.budgets
        more = {unit: chosen[unit] for unit in had if chosen.get(unit, 0) > had[unit]}
        most = {each.name: int(each.high) for each in (BUDGET, EPISODE_BUDGET)}
        return continuing.lengthened(shown.recipe, **more or {unit: min(2 * had[unit], most[unit]) for unit in had})

    def go_on(self, target: Recipe) -> None:
        """Resumes, or trains longer. The budget's control follows, so that the address still repeats the result."""
        if (shown := self.shown) is None or shown.is_live:
            return
        is_longer = target.budgets != shown.recipe.budgets
        target = self.longer(shown) if is_longer else shown.recipe  # The control may have moved with the click.
        if continuing.unfinished_runs(shown, target):
            job = continuing.go_on(shown.id, *map(target.budgets.get, BUDGETS), watch=self.is_watching)
            if is_longer:
                self.change_all(target.budgets, BUDGETS)
            self._follow(job)

    def _start(self, is_draft: bool) -> None:
        self._trained_link = link_of(self.setup)  # A draft that cannot start is not tried again and again.
        job = training.start(*self.setup, watch=self.is_watching and not is_draft, is_draft=is_draft)
        if self.challenge:
            mark_when_done(self.challenge, job)
        self._follow(job)

    def _follow(self, job: StoredJob) -> None:
        """Shows a new experiment, with the one before it as the ghost."""
        before = self.latest
        if not before or before.id != job.id:
            self._ghost_id = (next_ghost(before, self._ghost_id) or "") if before else self._ghost_id
            self.watch(Player(job.id))
            job.has_episodes.wait(_FIRST_POINTS_SECONDS)
        self.problems, self._trained_link, self._trained_at = [], link_of(self.setup), time.monotonic()

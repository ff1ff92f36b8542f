"""The Train page: a set-up, and the experiment that is shown beside it."""

import threading
import time
from collections.abc import Callable

from cartpole_core.agents.registry import DEFAULT_AGENT, agent_keys, get_agent
from cartpole_core.analysis.wording import differences_in_words
from cartpole_core.errors import LabError
from cartpole_core.exchange.links import link_of, setup_from, sift
from cartpole_core.experiments.kinds import Experiment, Trained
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
        self.is_drafting, self.is_watching = False, True
        self.error: str | None = None  # of the last button
        self._lineup, self._ghost_id = lineup, ""
        self._trained_link: Address | None = None
        self._trained_at = -_SAME_PRESS_SECONDS
        self._wishes: list[Callable[[], None]] = []
        self._settling = threading.Lock()  # Streamlit starts a rerun before the last one has stopped.

    # What is shown

    @property
    def setup(self) -> Setup:
        try:
            return setup_from(self.link)
        except LabError:  # An agent's file was edited or removed.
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
        return find(self._ghost_id) if self.shown else self.latest

    def ghost_name(self, ghost: Experiment, shown: Experiment | None) -> str:
        """What sets it apart from the experiment in front of it."""
        if shown is None or shown.recipe.agent != ghost.recipe.agent:
            return ghost.name
        return ", ".join(differences_in_words(setup_of(ghost), setup_of(shown))) or "the same settings"

    def earlier_settings(self, shown: Experiment) -> list[str]:
        """Those that the results came from, where the controls now say otherwise."""
        setup = self.setup
        return differences_in_words(setup_of(shown), setup) if shown.recipe.agent == setup.recipe.agent else []

    def address(self) -> Address:
        shown = self.shown
        link = self.link if problem_with(self.link.get("agent")) else link_of(self.setup)
        return link | present(id=shown and shown.id)

    def adopt(self, address: Address) -> None:
        """An id with no agent stands for that experiment's own set-up."""
        link, named = {key: value for key, value in address.items() if key != "id"}, address.get("id")
        self.player, self.problems, found = Player(named) if named else None, [], find(named)
        if isinstance(found, Trained):
            self._lineup.lead_with(Player(found.id))
            with self.forgiving():
                link = link if "agent" in link else link_of(Setup(checked_again(found.recipe), found.seeds)) | link
        if problem_with(link.get("agent")):  # Its settings cannot be checked until it is mended.
            self.link = link
        else:
            self.link, problems = sift(link)
            self.problems += problems
            self._trained_link = link_of(self.setup) if found else None

    def settle(self) -> None:
        with self._settling:
            if self.player and not isinstance(self.latest, Trained):
                self.problems = [*self.problems, f"{why_absent(self.player.experiment)} Train runs the set-up again."]
                self.player = None
            if problem_with(self.link.get("agent")):
                return
            wishes, self._wishes = self._wishes, []
            self.error = None
            try:
                if self.is_drafting and self._trained_link != link_of(self.setup) and self.train not in wishes:
                    self._start(is_draft=True)
                for wish in wishes:
                    wish()
            except LabError as error:
                self.error = str(error)

    # What the controls do

    def change(self, name: str, value: object, resets: tuple[str, ...] = ()) -> None:
        kept = {key: old for key, old in self.link.items() if not key.startswith(resets)}
        self.link, self.problems = kept | {name: show(value)}, []

    def open(self, setup: Setup, experiment: Experiment | None = None) -> None:
        self.adopt(link_of(setup) | present(id=experiment and experiment.id))

    def return_to_latest(self) -> None:
        if latest := self.latest:
            self.adopt({"id": latest.id})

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
        is_same = shown and shown.kind != "draft" and not self.earlier_settings(shown) and not changed_versions(shown)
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

    def go_on(self, budget: int) -> None:
        """Resumes, or trains longer. The budget's control follows, so that the address still repeats the result."""
        shown = self.shown
        if shown and not shown.is_live and continuing.unfinished_runs(shown, budget):
            job = continuing.go_on(shown.id, budget, watch=self.is_watching)
            if budget != shown.recipe.budget:
                self.change("steps", budget)
            self._follow(job)

    def _start(self, is_draft: bool) -> None:
        self._trained_link = link_of(self.setup)  # A draft that cannot start is not tried again and again.
        self._follow(training.start(*self.setup, watch=self.is_watching and not is_draft, is_draft=is_draft))

    def _follow(self, job: StoredJob) -> None:
        """Shows a new experiment, with the one before it as the ghost."""
        before = self.latest
        if not before or before.id != job.id:
            self._ghost_id = (next_ghost(before, self._ghost_id) or "") if before else self._ghost_id
            self.watch(Player(job.id))
            job.has_episodes.wait(_FIRST_POINTS_SECONDS)
        self.problems, self._trained_link, self._trained_at = [], link_of(self.setup), time.monotonic()

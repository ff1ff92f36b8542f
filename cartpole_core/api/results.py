"""What the API returns. Each has a short repr, shows in a notebook, and gives its tables and pictures."""

import base64
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from cartpole_core.analysis import markup
from cartpole_core.analysis.verdict import as_text, count, headline, mean_of, median_steps_to_solve, summary_of
from cartpole_core.api.arguments import checked, id_of
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import (
    Experiment,
    History,
    Imported,
    Log,
    SavedModel,
    Sweep,
    Trained,
    has_steps,
    require_policies,
)
from cartpole_core.settings import show
from cartpole_core.store import open_store

if TYPE_CHECKING:
    import pandas as pd
    from plotly.graph_objects import Figure

_MOST_ROWS = 30


def policy_at(experiment: Experiment, seed: int | None, step: int | None) -> bytes:
    """The kept policy, or the one of exactly that step."""
    runs, seed = open_store().runs, require_policies(experiment).run(seed).seed
    if step is None:
        return runs.kept_policy(experiment, seed)
    steps = [each.step for each in runs.checkpoints(experiment.id, [seed])[seed] if each.has_policy]
    if step not in steps:
        raise LabError(f"Seed {seed} has no policy at step {step}. It has one at each of {', '.join(map(str, steps))}.")
    return runs.policy_near(experiment.id, seed, int(step))[1]


@dataclass(frozen=True, repr=False)
class Replay:
    gif: bytes
    caption: str

    def __repr__(self) -> str:
        return f"<Replay: {self.caption}>"

    def _repr_html_(self) -> str:
        picture = f'<img alt="The episode" src="data:image/gif;base64,{base64.b64encode(self.gif).decode()}">'
        return picture + markup.tag("p", self.caption)


class Result(Experiment):
    """An experiment of any kind."""

    def __repr__(self) -> str:
        return f"<Experiment {self.id} {self.name[:60]!r}: {self._verdict()}>"

    def _verdict(self) -> str:
        return f"A sweep, {self.status}" if isinstance(self, Sweep) else headline(self)

    def _repr_html_(self) -> str:
        title = markup.tag("b", f"{self.name}: {self._verdict()}")
        if isinstance(self, Sweep):
            from cartpole_core.sweeps.outcome import sweep_document

            return SweepDocument(sweep_document(self))._repr_html_()
        figures = [mean_of(self.runs), mean_of(self.runs, "last_test_mean"), median_steps_to_solve(self.counted)]
        header = ["Id", "Test mean", "Final policy's test mean", "Median steps to solve"]
        table = markup.table(header, [[self.id, *map(as_text, figures, (1, 1, 0))]]) * isinstance(self, Trained)
        return title + table + "".join(markup.tag("p", each) for each in summary_of(self))

    def _require_episodes(self) -> None:
        if isinstance(self, Sweep):
            raise LabError("A sweep keeps no episodes. Its figures are in what lab.sweep returned, or in its CSV.")

    def _history(self) -> History:
        self._require_episodes()
        return open_store().experiments.history(self.id)

    def frame(self) -> "pd.DataFrame":
        """A row for each stored training episode: seed, episode (from 1), step, return and score."""
        import pandas as pd

        self._require_episodes()
        frames = []
        for run in open_store().experiments.get(self.id).runs:
            episodes = open_store().runs.episodes(self.id, run.seed)
            where = {"episode": 1 + np.arange(len(episodes)) * run.episode_stride, "step": episodes["step"]}
            if not has_steps(self):
                where = {"episode": episodes["step"], "step": np.full(len(episodes), np.nan)}
            frames.append(
                pd.DataFrame({"seed": run.seed, **where, **{name: episodes[name] for name in ("return", "score")}})
            )
        return pd.concat(frames, ignore_index=True)

    def checkpoints(self) -> "pd.DataFrame":
        """A row for each checkpoint. Its score is validation's, and `has_policy` says that its weights are stored."""
        import pandas as pd

        names = ["step", "episode", "seconds", "score", "has_policy"]
        found = self._history().checkpoints
        rows = [[seed, *(getattr(each, name) for name in names)] for seed in found for each in found[seed]]
        return pd.DataFrame(rows, columns=["seed", *names])

    def diagnostics(self) -> "pd.DataFrame":
        """A row for each checkpoint: seed, step, and a column for each of the agent's own figures."""
        import pandas as pd

        found = self._history().checkpoints
        rows = [{**each.diagnostics, "seed": seed, "step": each.step} for seed in found for each in found[seed]]
        return pd.DataFrame(
            rows, columns=list(dict.fromkeys(["seed", "step", *(name for row in rows for name in row)]))
        )

    @checked
    def plot(self, *others: Any, **style: object) -> "Figure":
        """Its curve, with any other experiments'. It takes `curve`, `against`, `smoothing`, `band` and `log`."""
        from plotly.graph_objects import Figure

        from cartpole_core.charts.overlay import checked_style, overlay_chart, overlay_of

        histories = [
            self._history(),
            *(result_of(open_store().experiments.get(id_of(each)))._history() for each in others),
        ]
        overlay = overlay_of(histories, checked_style(histories, style))
        if not overlay.curves:
            raise LabError(f"There is nothing to draw. {overlay.caption}")
        return Figure(overlay_chart(overlay)).update_layout(template="plotly_white", height=380)

    @checked
    def replay(self, seed: int | None = None, *, step: int | None = None) -> Replay:
        """A typical test episode of one seed's kept policy, or of the one at `step`. It plays in a notebook."""
        from cartpole_core.analysis.replays import typical_episode
        from cartpole_core.exchange.gif import episode_gif

        now = open_store().experiments.get(self.id)
        episode = typical_episode(policy_at(now, seed, step), now.recipe, seed := now.run(seed).seed)
        return Replay(episode_gif(episode), f"A typical test episode of seed {seed}, which scores {episode.score}.")


class _Trained(Result, Trained): ...


class _Imported(Result, Imported): ...


class _Log(Result, Log): ...


class _SavedModel(Result, SavedModel): ...


class _Sweep(Result, Sweep): ...


_BY_KIND = {each.__bases__[1]: each for each in (_Trained, _Imported, _Log, _SavedModel, _Sweep)}


def result_of(experiment: Experiment) -> Result:
    result = object.__new__(_BY_KIND[type(experiment)])
    vars(result).update(vars(experiment))
    return result


class Library(list[Result]):
    def __repr__(self) -> str:
        more = f", and {len(self) - 3:,} more" * (len(self) > 3)
        return f"<{count(len(self), 'experiment')}{': ' * bool(self)}{', '.join(each.id for each in self[:3])}{more}>"

    def _repr_html_(self) -> str:
        rows = [[each.id, each.name, each._verdict()] for each in self[:_MOST_ROWS]]
        return markup.table(["Id", "Name", "Result"], rows, len(self))


class SweepDocument(dict[str, Any]):
    """The command's JSON."""

    def __repr__(self) -> str:
        return f"<Sweep {self['id']} of {count(len(self['cells']), 'cell')}: {self['sentence']}>"

    def _repr_html_(self) -> str:
        cells = [
            [*map(show, cell["values"].values()), as_text(cell["objective"], 2)] for cell in self["cells"][:_MOST_ROWS]
        ]
        names = [*self["cells"][0]["values"], "objective"] if cells else []
        return markup.tag("b", self["sentence"] or self["name"]) + markup.table(names, cells, len(self["cells"]))

"""How many seeds of each experiment had solved the task by each step."""

from collections.abc import Sequence

import numpy as np

from cartpole_core.analysis.comparison import distinct_names
from cartpole_core.analysis.questions import learning_runs
from cartpole_core.charts.colours import colours_of
from cartpole_core.charts.figure import Figure, axis, figure, line, text
from cartpole_core.charts.overlay import dash_of
from cartpole_core.experiments.kinds import Experiment, Trained


def solved_chart(experiments: Sequence[Experiment]) -> Figure:
    names, colours, traces = distinct_names(experiments), colours_of(experiments), []
    for place, each in enumerate(experiments):
        if isinstance(each, Trained):
            steps = sorted(run.steps_to_solve for run in learning_runs(each) if run.steps_to_solve is not None)
            end = max(1, *(run.steps for run in each.runs))
            x = np.maximum([min([*steps, end]) / 2, *steps, end], 1)
            y = np.append(np.arange(len(steps) + 1), len(steps)) / max(
                len(each.runs if each.is_live else each.counted), 1
            )
            traces.append(
                line(text(names[each.id]), x, y, colours[each.id], 2.2, dash_of(place), uid=each.id, yhoverformat=".0%")
            )
            traces[-1]["line"]["shape"] = "hv"
    across = axis(
        "Training steps (log scale)",
        type="log",
        hoverformat=",.0f",
        minorloglabels="complete",
        nticks=6,
        tickformat="~s",
    )
    up = axis("Seeds solved", tickformat=".0%", range=[-0.03, 1.03])
    return figure(traces, across, up, showlegend=True, hoverdistance=-1)

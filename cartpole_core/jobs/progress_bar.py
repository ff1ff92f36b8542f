"""A progress bar, for a terminal or a notebook."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from cartpole_core.experiments.kinds import Experiment, Sweep
from cartpole_core.store import open_store


def is_in_notebook() -> bool:
    return type(sys.stdout).__module__.startswith(("ipykernel", "google.colab"))


@contextmanager
def progress_bar() -> Iterator[Callable[[Experiment], None]]:
    """On standard error if that is a terminal. A notebook would paint that red, so it gets standard output."""
    from tqdm import tqdm

    from cartpole_core.jit import is_compiling
    from cartpole_core.jobs.training import progress_of

    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    file, disable = (sys.stdout, False) if is_in_notebook() else (sys.stderr, None)
    with tqdm(total=1.0, bar_format=layout, file=file, disable=disable, leave=False, delay=0.1) as bar:

        def update(experiment: Experiment) -> None:
            if bar.disable:
                return
            if isinstance(experiment, Sweep):
                share = open_store().sweeps.run_count(experiment.id) / experiment.plan.run_count
            else:
                share = progress_of(experiment).share_done
            bar.set_description_str("Compiling (first time only)" if is_compiling() else experiment.id, refresh=False)
            bar.update(max(min(share, 1) - bar.n, 0))

        yield update

import numpy as np

from cartpole_core.exchange.retesting import retested
from cartpole_core.experiments.kinds import Imported
from cartpole_core.experiments.run import mean_score, run_to_end
from cartpole_core.experiments.streams import TEST
from cartpole_core.experiments.versions import current_versions
from cartpole_core.jobs.setups import make_recipe
from cartpole_core.policies.forms import from_bytes


def test_a_run_may_not_keep_a_checkpoint_that_validation_did_not_pick():
    recipe = make_recipe("q-table", steps=2000)
    run = run_to_end(recipe, 0, keep_policies=True)
    run.episodes = [np.concatenate(run.episodes)]
    experiment = Imported("", recipe, versions=current_versions(recipe.agent))
    assert not retested(experiment, [run])[0].is_flagged

    worst = min(run.checkpoints[1:], key=lambda each: each.score).step
    mean = mean_score(from_bytes(run.policies[worst]), recipe.task, 0, TEST, sample=False)
    run.result = run.result._replace(kept_step=worst, test_mean=mean, greedy_test_mean=mean)
    assert retested(experiment, [run])[0].retests[0].problem == "keeps a checkpoint that is not its best"

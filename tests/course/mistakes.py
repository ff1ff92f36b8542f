"""Mistakes that students really make, each as one edit to a textbook file. The benchmark borrows them."""

# By name: the algorithm, the right text, the wrong one, and the function that is then at fault (or None, for the loop).
MISTAKES = {
    "the gradient's sign": ("reinforce", "-returns * (", "returns * (", "loss_slopes"),
    "a discount counted from the start": (
        "reinforce",
        "rewards[time] + discount * following",
        "discount**time * rewards[time] + following",
        "discounted_returns",
    ),
    "standardising by a zero deviation": ("reinforce", "(values.std() + 1e-8)", "values.std()", "standardise"),
    "bootstrapping through a fall": (
        "dqn",
        "np.where(terminated, 0, next_values.max(axis=1))",
        "next_values.max(axis=1)",
        "td_targets",
    ),
    "a loss on both pushes": (
        "dqn",
        "slopes[rows, actions] = 2 * (values[rows, actions] - targets)",
        "slopes = 2 * (values - targets[:, None])",
        "loss_slopes",
    ),
    "exploring and exploiting swapped": (
        "q-table",
        "epsilon / 2 + (1 - epsilon) *",
        "(1 - epsilon) / 2 + epsilon *",
        "chance_of_right",
    ),
    "advantages that cross an episode's end": ("ppo", "0 if ended[time] else ", "", "generalised_advantages"),
    "a clip without the minimum": ("ppo", "* advantages < ratios", "* advantages != ratios", "clipped_slopes"),
    "the worst rules as the elite": (
        "cem",
        ">= np.sort(returns)[-count]",
        "<= np.sort(returns)[count - 1]",
        "elite_of",
    ),
    "the worse rule kept on a tie": (
        "hill-climb",
        "total) if total > best_return",
        "total) if total >= best_return",
        "keep_better",
    ),
    "no target copy": ("dqn", "            target_network = net.copy()", "            pass", None),
    "an observation that never moves on": ("reinforce", "        observation = next_observation\n", "", None),
    "a cell that never moves on": ("q-table", "            cell = next_cell\n", "", None),
    "descending PPO's objective": ("ppo", "actor.descend(-slopes", "actor.descend(slopes", None),
}


def plant(path, name):
    source, (_, right, wrong, _) = path.read_text("utf-8"), MISTAKES[name]
    assert source.count(right) == 1
    path.write_text(source.replace(right, wrong), "utf-8")

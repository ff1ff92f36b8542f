"""Episodes as an animated GIF of Gymnasium's frames."""

import io
from collections.abc import Iterator, Sequence
from itertools import combinations

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from cartpole_core.analysis.replays import Start, replay
from cartpole_core.errors import LabError
from cartpole_core.experiments.kinds import History
from cartpole_core.policies.episode import Episode
from cartpole_core.store import Store
from cartpole_core.world.render import GOAL_COLOUR, camera_for, crop_for, draw_goal, empty_frame, goal_of, sprites
from cartpole_core.world.task import STEP_SECONDS

_STORY_CHECKPOINTS, _STORY_STEPS = 8, 150
_PAUSE_MILLISECONDS = 700


def _palette() -> Image.Image:
    """Gymnasium's four colours, the blends along their smoothed edges, and each under the goal's green."""
    colours = np.array([(255, 255, 255), (0, 0, 0), (202, 152, 101), (129, 132, 203)])
    *green, opacity = GOAL_COLOUR
    tinted = colours + (np.array(green) - colours) * opacity / 255
    blends = np.concatenate([np.linspace(a, b, 8) for a, b in combinations(colours, 2)] + [tinted])
    palette = Image.new("P", (1, 1))
    palette.putpalette(np.unique(blends.round().astype(np.uint8), axis=0).tobytes())
    return palette


def _pictures(episode: Episode, steps: int, caption: str, palette: Image.Image) -> Iterator[Image.Image]:
    def indexed(picture: Image.Image) -> Image.Image:
        return picture.quantize(palette=palette, dither=Image.Dither.NONE)

    camera, poses = camera_for(episode.task), episode.states[: steps + 1, ::2]
    background = Image.fromarray(empty_frame(camera))
    ImageDraw.Draw(background).text((16, 14), caption, "black", ImageFont.load_default(20))
    crop, goal = crop_for(camera, poses), goal_of(episode.task)
    finish = indexed if goal is None else lambda part: part  # Indexing only the sprites is much quicker.
    background = finish(background)
    for left, sprite, (position, _) in zip(crop.lefts, sprites(camera, poses)[1:], poses, strict=True):
        picture = background.copy()
        picture.paste(finish(Image.fromarray(sprite)), (left, crop.top))
        draw_goal(picture, goal, camera.column(position))
        yield indexed(picture) if goal else picture


def _gif(scenes: Sequence[tuple[Episode, int, str]], pause: int) -> bytes:
    """Each scene is an episode, how many of its steps to show, and a caption."""
    palette = _palette()
    tick = round(STEP_SECONDS * 1000)
    durations = [time for _, steps, _ in scenes for time in [tick] * steps + [tick + pause]]
    pictures = (picture for scene in scenes for picture in _pictures(*scene, palette))
    file = io.BytesIO()
    next(pictures).save(file, "GIF", save_all=True, append_images=pictures, duration=durations, loop=0, optimize=False)
    return file.getvalue()


def episode_gif(episode: Episode) -> bytes:
    return _gif([(episode, episode.length, "")], pause=0)


def learning_gif(store: Store, history: History, seed: int) -> bytes:
    """The first seconds of one start, played by checkpoints from the first to the last."""
    experiment = history.experiment
    steps = [each.step for each in history.checkpoints[seed] if each.has_policy]
    if not steps:
        raise LabError(f"Seed {seed} has no checkpoint yet.")
    scenes = []
    for place in np.unique(np.linspace(0, len(steps) - 1, _STORY_CHECKPOINTS).round().astype(int)):
        step, policy = store.runs.policy_near(experiment.id, seed, steps[place])
        episode = replay(policy, experiment.recipe.task, Start(seed), experiment.recipe.samples)
        caption = f"After {step:,} steps of training it scores {episode.score}"
        scenes.append((episode, min(episode.length, _STORY_STEPS), caption))
    return _gif(scenes, _PAUSE_MILLISECONDS)

"""Pictures of states: Gymnasium's own `rgb_array` frames, whole or cropped into a sprite sheet."""

import io
import math
import os
import threading
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from cartpole_core.world.task import Physics, Task

WIDTH, HEIGHT = 600, 400
TRACK_ROW = 299
GOAL_COLOUR = (22, 163, 122, 70)
_LONGEST_POLE, _LONGEST_HANGING_POLE, _SHORTEST_POLE = 190, 95, 40  # pixels
_CART_REACH = 30  # from the axle, with a margin
# Rendering from several threads at once gives wrong pixels now and then.
_rendering = threading.Lock()


class Camera(NamedTuple):
    half_width: float  # metres from the middle to the edge of the picture
    pole_pixels: float

    def column(self, position: Any) -> Any:
        return position * (WIDTH / (2 * self.half_width)) + WIDTH / 2


def camera_for(task: Task) -> Camera:
    """Gymnasium's view of the standard task. For other sizes it steps back until all fits."""
    standard, physics = Physics(), task.physics
    track, pole = physics.track_limit, physics.pole_length
    if task.rules.swings:  # Gymnasium's track is 100 pixels from the bottom.
        half_width = max(1.2 * track + pole, pole * WIDTH / 2 / _LONGEST_HANGING_POLE)
    elif (track, pole, physics.angle_limit) == (standard.track_limit, standard.pole_length, standard.angle_limit):
        half_width = track
    else:
        overhang = pole * math.sin(math.radians(min(physics.angle_limit + 5, 90)))
        half_width = max(1.2 * (track + overhang), pole * WIDTH / 2 / _LONGEST_POLE)
    return Camera(half_width, max(pole * WIDTH / 2 / half_width, _SHORTEST_POLE))


@cache
def _painter() -> tuple[Any, Any]:
    os.environ.setdefault("PYGAME_HIDE_SUPPORT_PROMPT", "1")  # It would spoil `--json`.
    import pygame
    from gymnasium.envs.classic_control import CartPoleEnv

    return CartPoleEnv(render_mode="rgb_array"), pygame.Surface


def frame(camera: Camera, position: float, angle: float, left: int = 0, top: int = 0, width: int = WIDTH) -> np.ndarray:
    """[400, 600, 3] bytes, or the part from `left` and `top`, `width` wide.

    Gymnasium draws a part, with the same pixels, in a tenth of the time: it gets a small screen, on
    which a metre is a pixel.
    """
    column = min(max(camera.column(position), -WIDTH), 2 * WIDTH)  # pygame's coordinates are 16-bit.
    with _rendering:
        env, surface = _painter()
        # With a surface in place, Gymnasium does not start SDL's display, which would swallow SIGTERM
        # and cannot start off the main thread on macOS.
        env.screen = surface((width, HEIGHT - top))
        env.screen_width, env.screen_height = width, HEIGHT - top
        env.x_threshold, env.length = width / 2, camera.pole_pixels / 2
        env.state = column - left - width / 2, 0, angle, 0
        return env.render()


def empty_frame(camera: Camera) -> np.ndarray:
    return frame(camera, math.inf, 0)


class Goal(NamedTuple):
    """A green shape to draw over Gymnasium's frame."""

    corners: list[tuple[float, float]]  # columns and rows
    follows_cart: bool  # Then the columns are from the cart's.


def goal_of(task: Task) -> Goal | None:
    camera, (position, _, angle, _) = camera_for(task), task.variables
    if position.goal:
        left, right = map(camera.column, position.goal)
        top, bottom = TRACK_ROW - 30, TRACK_ROW + 24
        return Goal([(left, top), (right, top), (right, bottom), (left, bottom)], False)
    if angle.goal:
        axle, reach = TRACK_ROW - 7, camera.pole_pixels + 8
        rim = [(reach * math.sin(each), axle - reach * math.cos(each)) for each in np.linspace(*angle.goal, 9)]
        return Goal([(0, axle), *rim], True)
    return None


def draw_goal(image: Image.Image, goal: Goal | None, cart_column: float) -> None:
    if goal:
        corners = [(column + cart_column * goal.follows_cart, row) for column, row in goal.corners]
        ImageDraw.Draw(image, "RGBA").polygon(corners, GOAL_COLOUR)


def picture(task: Task, position: float, angle: float) -> np.ndarray:
    """A whole frame, with the goal drawn in."""
    camera = camera_for(task)
    draw_goal(image := Image.fromarray(frame(camera, position, angle)), goal_of(task), camera.column(position))
    return np.array(image)


class Crop(NamedTuple):
    """A box that holds the cart and pole in each of some frames. All outside it is background."""

    lefts: list[int]
    top: int
    width: int
    height: int


def crop_for(camera: Camera, poses: np.ndarray) -> Crop:
    """`poses` is [frames, 2]: position and angle."""
    reach = max(math.ceil(camera.pole_pixels * np.abs(np.sin(poses[:, 1])).max()) + 10, _CART_REACH)
    droop = max(math.ceil(camera.pole_pixels * -np.cos(poses[:, 1]).min()), 0)
    top = TRACK_ROW - math.ceil(camera.pole_pixels) - 12
    lefts = np.clip(camera.column(poses[:, 0]) - reach, 0, WIDTH - 2 * reach).astype(int)
    return Crop(lefts.tolist(), top, 2 * reach, min(TRACK_ROW + 20 + droop, HEIGHT) - top)


def sprites(camera: Camera, poses: np.ndarray) -> np.ndarray:
    """[frames + 1, height, width, 3]: a crop of the empty scene, then one of each frame."""
    lefts, top, width, height = crop_for(camera, poses)
    cut = np.empty((len(poses) + 1, height, width, 3), np.uint8)
    cut[0] = frame(camera, math.inf, 0, 0, top, width)[:height]
    for sprite, left, pose in zip(cut[1:], lefts, poses, strict=True):
        sprite[:] = frame(camera, pose[0], pose[1], left, top, width)[:height]
    return cut


def sprite_sheet(camera: Camera, poses: np.ndarray) -> bytes:
    """The sprites one under another, as a PNG: about a hundredth of the whole frames' bytes."""
    cut, file = sprites(camera, poses), io.BytesIO()
    Image.fromarray(cut.reshape(-1, *cut.shape[2:])).save(file, "PNG", compress_level=1)
    return file.getvalue()

"""Sprite sheets, drawn when the player asks for them, so that no page ever waits for a picture.

An address spells out the poses that it shows. So the server holds nothing but a bounded cache, and
only the frames that someone watches are drawn.
"""

import base64
from functools import lru_cache
from typing import Any

import numpy as np
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response

from cartpole_core.world.render import GOAL_COLOUR, HEIGHT, Camera, camera_for, crop_for, goal_of, sprite_sheet
from cartpole_core.world.task import Task

PATH = "lab/frames/{scene}.png"
FRAMES_A_SHEET = 25


def sheets_of(task: Task, states: np.ndarray) -> list[dict[str, Any]]:
    """For each sheet of an episode: its address, and where its sprites go in the frame."""
    camera, sheets = camera_for(task), []
    for start in range(0, len(states), FRAMES_A_SHEET):
        poses = states[start : start + FRAMES_A_SHEET, ::2]
        scene = base64.urlsafe_b64encode(np.append(camera, poses).tobytes()).decode()
        sheets.append({"url": PATH.format(scene=scene), **crop_for(camera, poses)._asdict()})
        if task.rules.swings:
            sheets[-1]["carts"] = camera.column(poses[:, 0]).round().tolist()
    return sheets


def scenery_of(task: Task) -> dict[str, Any]:
    """What the player adds to Gymnasium's frames, and the first of the rows that it shows."""
    camera, limit, goal = camera_for(task), task.physics.track_limit, goal_of(task)
    return {
        "track_ends": [camera.column(-limit), camera.column(limit)],
        "goal": goal and goal._asdict() | {"colour": f"#{bytes(GOAL_COLOUR).hex()}"},
        "top_row": 140 if task.rules.swings else 90,
    }


@lru_cache(maxsize=1000)  # about 15 MB
def _draw(scene: str) -> bytes:
    from cartpole_core.jobs.side_processes import side_processes  # It loads Numba, which the server starts without.

    pairs = np.frombuffer(base64.urlsafe_b64decode(scene)).reshape(-1, 2)
    if not (2 <= len(pairs) <= FRAMES_A_SHEET + 1 and np.isfinite(pairs).all()):
        raise ValueError("not a scene")
    camera = Camera(*pairs[0].tolist())
    if not (camera.half_width > 0 and 0 < camera.pole_pixels <= HEIGHT * 0.7):
        raise ValueError("not a camera")
    return side_processes.compute(sprite_sheet, camera, pairs[1:])


def serve(request: Request) -> Response:
    try:
        picture = _draw(request.path_params["scene"])
    except ValueError:
        return PlainTextResponse("There is no such picture.", 404)
    return Response(picture, media_type="image/png", headers={"Cache-Control": "private, max-age=3600"})

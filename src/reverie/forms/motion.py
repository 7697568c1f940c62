"""Motion capture as channels that do not depend on where the body is, or which way it faces."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest
from typing import Any, ClassVar, Self

import numpy as np
from scipy.spatial.transform import Rotation

from reverie.io.motion import Joint, Motion, Pose, upward

_STILL = 1e-4  # in radians, or as a share of the height
_LOWEST_RATE = 30
_MOST_STRETCH = 1.25
_MOST_BEND = 0.1  # of the height
_ROOT = ("tilt a", "tilt b", "turn", "ground speed a", "ground speed b", "height")


@dataclass(frozen=True)
class MotionFeatures:
    """Turns clips of one skeleton into arrays of shape (n_frames, n_channels), and back.

    The body has six channels: two of tilt, its turn since the last frame, its step along the
    ground in its own frame, and its height. Other joints have exponential maps about their mean
    rotation, and positions. Channels that never move are left out. Make one with `of`.
    """

    kind: ClassVar[str] = "motion"
    joints: list[Any]
    frame_rate: float
    up: int
    body: int  # the joints before it only carry it
    height: float
    rotations: list[list[float]]  # quaternions: the means, and the body's when it is upright
    bones: list[list[float]]  # each joint's usual position in its parent
    rest: list[Any]  # the value of each channel that is left out, and None for the others

    @classmethod
    def of(cls, clips: Motion | Sequence[Motion], frame_rate: float | None = None) -> Self:
        """For clips like these. By default a high frame rate is divided to between 30 and 60."""
        clips = [clips] if isinstance(clips, Motion) else list(clips)
        first, slowest = clips[0], min(clip.frame_rate for clip in clips)
        for clip in clips:
            _check_joints(clip, first.joints, first.name or "the first clip")
        poses = [clip.poses for clip in clips]
        parents, body = [joint.parent for joint in first.joints], 0
        while parents.count(body) == 1 and _carries(poses, body):
            body += 1
        positions = first.positions()[:, body:]
        up, height = upward(positions), float(np.ptp(positions, axis=1).max()) or 1.0
        means = [
            Rotation.concatenate([own[at].rotation for own in poses]).mean()
            if at > body
            else poses[0][at].rotation[0]
            for at in range(len(parents))
        ]
        turns = (first.world(own[: body + 1])[body].rotation for own in poses)
        own_up = np.vstack([turn.inv().apply(np.eye(3)[up]) for turn in turns]).mean(0)
        means[body] = Rotation.align_vectors(np.eye(3)[up], own_up)[0]
        features = cls(
            [list(joint) for joint in first.joints],
            frame_rate or slowest / max(1, int(slowest / _LOWEST_RATE + 0.01)),
            up,
            body,
            height,
            [mean.as_quat().tolist() for mean in means],
            _bones(poses[0]).tolist(),
            [],
        )
        source = first.name or "the first clip"
        full = np.vstack([features._all_channels(clip, source) for clip in clips])
        lengths = np.r_[[0, 0, 0, 1, 1, 1] * (len(parents) - body)]
        moves = np.ptp(full, axis=0) > _STILL * np.where(lengths, height, 1)
        moves[: len(_ROOT)] = np.ptp(full[:, : len(_ROOT)], axis=0) > 0  # their errors would add up
        return replace(features, rest=np.where(moves, None, full.mean(0)).tolist())  # type: ignore

    @property
    def names(self) -> list[str]:
        """Of the channels."""
        parts = [f"{kind} {axis}" for kind in ("rotation", "position") for axis in "xyz"]
        names = [f"{joint[0]} {part}" for joint in self.joints[self.body + 1 :] for part in parts]
        return [name for name, moves in zip([*_ROOT, *names], self._moves, strict=True) if moves]

    def encode(self, motion: Motion) -> np.ndarray:
        """The channels of a clip, at this frame rate."""
        _check_joints(motion, self._skeleton.joints, "the model")
        return self._all_channels(motion, "the model")[:, self._moves]

    def decode(self, channels: np.ndarray, start: Motion | None = None) -> Motion:
        """A clip that begins where ``start`` does and faces its way, or else at the origin."""
        full = np.tile(np.array(self.rest, float), (len(channels), 1))
        full[:, self._moves] = channels
        heading, place = 0.0, 0j
        if start is not None:
            heading, place = (each[0] for each in self._course(self._body(start[:1]))[:2])
        heading = heading + np.cumsum(full[:, 2]) - full[0, 2]
        steps = (full[:, 3] + 1j * full[:, 4]) * np.exp(1j * heading)
        place = place + np.cumsum(steps) - steps[0]
        tilt = Rotation.from_rotvec(self._in_room(0 * heading, full[:, 0], full[:, 1]))
        means, n_frames = Rotation.from_quat(self.rotations), len(full)
        poses = [
            Pose(means[np.full(n_frames, at)], np.tile(self.bones[at], (n_frames, 1)))
            for at in range(self.body)
        ]
        turn = self._yaw(heading) * tilt * means[self.body]
        body = Pose(turn, self._in_room(full[:, 5], place.real, place.imag))
        poses.append(body.relative_to(self._skeleton.world(poses)[-1]) if poses else body)
        for at, own in enumerate(np.split(full, len(means) - self.body, axis=1)[1:], self.body + 1):
            poses.append(Pose(means[at] * Rotation.from_rotvec(own[:, :3]), own[:, 3:]))
        return self._skeleton.posed(poses)

    def _all_channels(self, motion: Motion, source: str) -> np.ndarray:
        motion, means = motion.resampled(self.frame_rate), Rotation.from_quat(self.rotations)
        poses = motion.poses
        scale = self._scale(motion.name or "The clip", _bones(poses), source)
        body = motion.world(poses[: self.body + 1])[-1]
        heading, place, tilt = self._course(body)
        steps = _changes(place) * np.exp(-1j * heading) * scale
        height = body.position[:, self.up] * scale
        columns = [*tilt, _changes(heading), steps.real, steps.imag, height]
        for at in range(self.body + 1, len(poses)):
            free = [f"{axis}position" in self.joints[at][3] for axis in "XYZ"]
            columns.append((means[at].inv() * poses[at].rotation).as_rotvec())
            columns.append(np.where(free, poses[at].position * scale, self.bones[at]))
        return np.column_stack(columns)

    def _scale(self, name: str, bones: np.ndarray, source: str) -> float:
        """What brings another actor to this skeleton's size, if the two are of like build."""
        ours, theirs = (np.array(each)[self.body + 1 :] for each in (self.bones, bones))
        if not ours.any():
            return 1.0
        size = np.linalg.norm(theirs, axis=1).sum() / np.linalg.norm(ours, axis=1).sum()
        if not 1 / _MOST_STRETCH < size < _MOST_STRETCH:
            raise ValueError(
                f"{name} has a skeleton {size:.3g} times the size of that of {source}."
            )
        if (bends := np.linalg.norm(theirs / size - ours, axis=1)).max() > _MOST_BEND * self.height:
            joint = self.joints[self.body + 1 + bends.argmax()][0]
            raise ValueError(f"{name} has another skeleton than {source}: {joint} lies elsewhere.")
        return 1.0 if abs(size - 1) < 0.01 else 1 / size

    def _body(self, motion: Motion) -> Pose:
        return motion.world(motion.poses[: self.body + 1])[-1]

    def _course(self, body: Pose) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Its heading, its place on the ground as a complex number, and its tilt."""
        turn = body.rotation * Rotation.from_quat(self.rotations[self.body]).inv()
        quaternions, ground = turn.as_quat(), [(self.up + 1) % 3, (self.up + 2) % 3]
        heading = np.unwrap(2 * np.arctan2(quaternions[:, self.up], quaternions[:, 3]))
        tilt = (self._yaw(-heading) * turn).as_rotvec()[:, ground]
        return heading, body.position[:, ground] @ [1, 1j], tilt.T

    def _yaw(self, heading: np.ndarray) -> Rotation:
        return Rotation.from_rotvec(np.outer(heading, np.eye(3)[self.up]))

    def _in_room(self, up: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return np.roll(np.column_stack([up, a, b]), self.up, axis=1)

    @cached_property
    def _moves(self) -> np.ndarray:
        return np.array([value is None for value in self.rest])

    @cached_property
    def _skeleton(self) -> Motion:
        joints = tuple(
            Joint(name, parent, *map(tuple, rest)) for name, parent, *rest in self.joints
        )
        return Motion(joints, np.empty((0, 0)), self.frame_rate)


def _bones(poses: list[Pose]) -> np.ndarray:
    return np.array([np.median(pose.position, axis=0) for pose in poses])


def _changes(x: np.ndarray) -> np.ndarray:
    """Since the last frame. The first frame takes that of the second."""
    return np.r_[np.diff(x[:2]), np.diff(x)] if len(x) > 1 else 0 * x


def _carries(clips: list[list[Pose]], at: int) -> bool:
    """Whether a joint never moves, or travels less than its only child does on it."""
    own, child = (sum(np.ptp(e[n].position, axis=0).sum() for e in clips) for n in (at, at + 1))
    turns = (np.ptp(poses[at].rotation.as_quat(), axis=0).max() for poses in clips)
    return bool(own < child or (own == 0 and max(turns) < _STILL))


def _check_joints(clip: Motion, joints: tuple[Joint, ...], source: str) -> None:
    if not len(clip):
        raise ValueError(f"{clip.name or 'A clip'} has no frames.")
    for ours, theirs in zip_longest(joints, clip.joints):
        if ours is None or theirs is None or ours[:2] != theirs[:2]:
            found, wanted = (f"joint {e.name}" if e else "no joint" for e in (theirs, ours))
            fault = f"{found} where that has {wanted}"
            fault = f"{found} on another parent" if found == wanted else fault
            name = clip.name or "A clip"
            raise ValueError(f"{name} has another skeleton than {source}: it has {fault}.")

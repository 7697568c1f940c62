"""A skeleton in motion, and its kinematics."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial.transform import Rotation, Slerp


class Joint(NamedTuple):
    name: str
    parent: int  # its place among the joints, which comes before this one's; -1 for the root
    offset: tuple[float, ...]
    channels: tuple[str, ...]  # such as "Xposition" and "Zrotation"
    tip: tuple[float, ...]  # where a joint without children ends


class Pose(NamedTuple):
    """Of one joint in every frame."""

    rotation: Rotation
    position: np.ndarray

    def within(self, parent: "Pose") -> "Pose":
        moved = parent.position + parent.rotation.apply(self.position)
        return Pose(parent.rotation * self.rotation, moved)

    def relative_to(self, parent: "Pose") -> "Pose":
        back = parent.rotation.inv()
        return Pose(back * self.rotation, back.apply(self.position - parent.position))


@dataclass(frozen=True, eq=False)
class Motion:
    """A clip of motion capture, as a BVH file holds it. A slice of it is a shorter clip.

    Attributes
    ----------
    joints : tuple
        Each has a ``name``, a ``parent``, an ``offset`` and ``channels``.
    values : ndarray of shape (n_frames, n_channels)
        The channels of all joints in turn. Angles are in degrees.
    frame_rate : float
        Frames a second.
    name : str
        Of its file, with the path within the folder that was read.
    """

    joints: tuple[Joint, ...] = field(repr=False)
    values: np.ndarray = field(repr=False)
    frame_rate: float
    name: str = ""

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, frames: slice) -> Self:
        if not isinstance(frames, slice):
            raise TypeError("A Motion takes only slices, such as motion[:30].")
        rate = self.frame_rate / abs(frames.step or 1)
        return replace(self, values=self.values[frames], frame_rate=rate)

    def positions(self) -> np.ndarray:
        """Where the joints are, with shape (n_frames, n_joints, 3)."""
        return np.stack([pose.position for pose in self.world()], axis=1)

    def resampled(self, frame_rate: float) -> Self:
        """At another rate. Rotations are interpolated along great circles."""
        if not 0 < frame_rate < np.inf:
            raise ValueError(f"frame_rate must be positive, not {frame_rate}.")
        if abs(frame_rate / self.frame_rate - 1) < 1e-3 or len(self) < 2:
            return replace(self, frame_rate=frame_rate)
        old, step = np.arange(len(self)), self.frame_rate / frame_rate
        new = np.minimum(np.arange(0, old[-1] + 1e-3, step), old[-1])
        poses = [
            Pose(Slerp(old, turn)(new), np.column_stack([np.interp(new, old, x) for x in at.T]))
            for turn, at in self.poses
        ]
        return replace(self.posed(poses), frame_rate=frame_rate)

    @property
    def poses(self) -> list[Pose]:
        """Of each joint, relative to its parent. A position channel overrides the offset."""
        poses = []
        for joint, values in zip(self.joints, np.split(self.values, self._ends, 1), strict=False):
            order, angles = _order(joint), np.zeros((len(self), 3))
            position = np.tile(np.array(joint.offset, float), (len(self), 1))
            for channel, column in zip(joint.channels, values.T, strict=True):
                target, axes = (angles, order) if "rotation" in channel else (position, "XYZ")
                target[:, axes.index(channel[0])] = column
            poses.append(Pose(Rotation.from_euler(order, angles, degrees=True), position))
        return poses

    def posed(self, poses: list[Pose]) -> Self:
        """The same skeleton in other `poses`."""
        columns = []
        for joint, (rotation, position) in zip(self.joints, poses, strict=True):
            with warnings.catch_warnings(action="ignore"):  # in gimbal lock, any solution will do
                angles = rotation.as_euler(order := _order(joint), degrees=True)
            angles = np.unwrap(angles, period=360, axis=0)  # players interpolate between frames
            for channel in joint.channels:
                source, axes = (angles, order) if "rotation" in channel else (position, "XYZ")
                columns.append(source[:, axes.index(channel[0])])
        return replace(self, values=np.column_stack(columns))

    def world(self, poses: list[Pose] | None = None) -> list[Pose]:
        """The poses of all joints, or those given for the first few, relative to the room."""
        found: list[Pose] = []
        for joint, pose in zip(self.joints, poses or self.poses, strict=False):
            found.append(pose if joint.parent < 0 else pose.within(found[joint.parent]))
        return found

    @cached_property
    def _ends(self) -> np.ndarray:
        return np.cumsum([len(joint.channels) for joint in self.joints])


def upward(positions: np.ndarray) -> int:
    """The vertical axis: y, unless the body is longer along z and moves no more along it."""
    _, y, z = np.ptp(positions, axis=1).mean(0)
    _, along_y, along_z = positions.mean(1).std(0)
    return 2 if z > y and along_z <= max(along_y, z / 10) else 1


def _order(joint: Joint) -> str:
    """Of its Euler angles. An axis that it lacks goes in the middle, whose range is narrow."""
    axes = "".join(channel[0] for channel in joint.channels if "rotation" in channel)
    return axes[:1] + "".join(axis for axis in "XYZ" if axis not in axes) + axes[1:]

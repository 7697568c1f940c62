"""BVH files of motion capture. bvhio reads and writes the hierarchy, and NumPy the frames."""

import io
import re
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO, Any

import numpy as np

from reverie.io.extras import require
from reverie.io.motion import Joint, Motion

_MOTION = re.compile(
    r"^\s*MOTION\s+Frames\s*:\s*(\d+)\s+Frame\s*Time\s*:[ \t]*(\S+)", re.MULTILINE | re.IGNORECASE
)
_NAME = re.compile(r"^[ \t]*(ROOT|JOINT)[ \t]+([^{\n]*)", re.MULTILINE | re.IGNORECASE)
_CHANNELS = [f"{axis}{kind}" for kind in ("position", "rotation") for axis in "XYZ"]


def read_bvh(contents: bytes, name: str) -> Motion:
    text = "\n".join(contents.decode("utf-8-sig").splitlines())
    if not re.search(r"^\s*HIERARCHY", text, re.MULTILINE | re.IGNORECASE):
        raise ValueError("it is not BVH, which begins with HIERARCHY")
    if not (found := _MOTION.search(text)):
        raise ValueError("it has no MOTION section with Frames and Frame Time; is it cut off?")
    joints = _joints(text[: found.start()])
    n_frames, n_channels = int(found[1]), sum(len(joint.channels) for joint in joints)
    if not re.fullmatch(r"\d*\.?\d+(e[-+]?\d+)?", found[2].lower()) or not float(found[2]):
        raise ValueError(f"its Frame Time is {found[2]}, and not a positive number")
    values = _frames(text[found.end() :], text.count("\n", 0, found.end()) + 1, n_channels)
    if len(values) != n_frames or not n_frames:
        hint = "; is it cut off?" * (len(values) < n_frames)
        raise ValueError(f"it has {len(values):,} frames, and its header says {n_frames:,}{hint}")
    return Motion(joints, values, 1 / float(found[2]), name)


def _joints(header: str) -> tuple[Joint, ...]:
    bvhio, found = _library(), _NAME.findall(header)
    if (n_roots := sum(kind.upper() == "ROOT" for kind, _ in found)) != 1:
        raise ValueError(f"it has {n_roots} skeletons, not one")
    # bvhio wants capitals, braces on lines of their own and names of one word, and opens a path.
    header = _NAME.sub(r"\1 joint", header[header.upper().index("HIERARCHY") :]).upper()
    header = re.sub("([{}])", r"\n\1\n", header).replace("END SITE", "End Site")
    with TemporaryDirectory() as folder:
        (path := Path(folder, "header.bvh")).write_text(
            f"{header}\nMOTION\nFrames: 0\nFrame Time: 1\n", "ascii", "replace"
        )
        try:
            root = bvhio.readAsBvh(str(path), loadKeyFrames=False).Root
        except (SyntaxError, RecursionError) as error:
            raise ValueError(f"its hierarchy is damaged: {error.args[0]}") from None
    joints: list[Joint] = []
    waiting = [(root, -1)]
    while waiting:
        (node, parent), name = waiting.pop(), found[len(joints)][1].strip()
        channels = tuple(channel.capitalize() for channel in node.Channels)
        if len(set(channels) & set(_CHANNELS)) < len(channels):
            raise ValueError(f"joint {name} has unknown or repeated channels: {' '.join(channels)}")
        waiting += [(child, len(joints)) for child in reversed(node.Children)]
        joints.append(Joint(name, parent, tuple(node.Offset), channels, tuple(node.EndSite)))
    if not any(joint.channels for joint in joints):
        raise ValueError("its joints have no channels")
    return tuple(joints)


def _library() -> Any:
    with warnings.catch_warnings(action="ignore"):  # of the way that it imports PyGLM
        return require("bvhio", "motion")


def _frames(text: str, first_line: int, n_channels: int) -> np.ndarray:
    rows = []
    for number, line in enumerate(text.split("\n"), first_line):
        if not (cells := line.split()):
            continue
        if len(cells) != n_channels:
            hint = "; is it cut off?" * (len(cells) < n_channels)
            raise ValueError(f"line {number} has {len(cells)} values, not {n_channels}{hint}")
        try:
            rows.append(np.asarray_chkfinite(cells, float))
        except ValueError as error:
            raise ValueError(f"line {number} must hold finite numbers: {error}") from None
    return np.array(rows).reshape(-1, n_channels)


def write_bvh(stream: IO[bytes], motion: Motion) -> None:
    bvhio, text = _library(), io.StringIO()
    nodes: list[Any] = []
    for joint in motion.joints:
        nodes.append(node := bvhio.BvhJoint(joint.name))
        vector = type(node.Offset)
        node.Offset, node.EndSite = vector(joint.offset), vector(joint.tip)
        node.Channels = list(joint.channels)
        if joint.parent >= 0:
            nodes[joint.parent].Children.append(node)
    bvhio.lib.Parser.writeJoint(text, nodes[0], 0, True, 6)
    timing = f"Frames: {len(motion)}\nFrame Time: {1 / motion.frame_rate:.7f}"
    stream.write(f"HIERARCHY\n{text.getvalue()}MOTION\n{timing}\n".encode())
    np.savetxt(stream, motion.values, "%.6f")

"""A small skeleton that walks, as the text of a BVH file."""

import numpy as np

HEADER = """HIERARCHY
ROOT Hips
{
  OFFSET 0 0 0
  CHANNELS 6 Xposition Yposition Zposition Zrotation Xrotation Yrotation
  JOINT Left Leg
  {
    OFFSET 10 0 0
    CHANNELS 3 Zrotation Yrotation Xrotation
    JOINT LeftFoot
    {
      OFFSET 0 -80 0
      CHANNELS 1 Xrotation
      End Site
      {
        OFFSET 0 0 15
      }
    }
  }
  JOINT Head
  {
    OFFSET 0 70 0
    CHANNELS 6 Xposition Yposition Zposition Xrotation Yrotation Zrotation
    End Site
    {
      OFFSET 0 10 0
    }
  }
}
"""


def bvh(values, frame_rate=30, header=HEADER):
    rows = "\n".join(" ".join(f"{value:.6f}" for value in row) for row in values)
    return f"{header}MOTION\nFrames: {len(values)}\nFrame Time: {1 / frame_rate:.7f}\n{rows}\n"


def walk(n_frames=150, period=20, speed=3, seed=0):
    """Along z, with some noise in every joint."""
    rng, times = np.random.default_rng(seed), np.arange(n_frames)
    phase = 2 * np.pi * times / period + rng.uniform(0, 6)
    values = rng.normal(0, 0.2, (n_frames, 16))
    values[:, 1] += 80 + np.sin(2 * phase)
    values[:, 2] += speed * times
    values[:, 8] += 30 * np.sin(phase)
    values[:, 9] += 20 * np.cos(phase)
    values[:, 10:13] = 0, 70, 0
    return values


def write_walks(folder):
    folder.mkdir(exist_ok=True)
    for seed in range(6):
        style, period, speed = [("brisk", 14, 5), ("slow", 24, 2)][seed % 2]
        (folder / f"walk_{style}_{seed:02}.bvh").write_text(bvh(walk(150, period, speed, seed)))
    return folder

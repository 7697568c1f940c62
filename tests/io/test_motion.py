from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import reverie
from reverie import MotionFeatures
from reverie.io.motion import Pose
from tests.walkers import HEADER, bvh, walk

CLEAN = bvh(walk(10))


@pytest.fixture
def opened(tmp_path):
    def opened(text, name="clip.bvh"):
        (tmp_path / name).write_bytes(text.encode())
        return reverie.read(tmp_path / name)

    return opened


def test_rotations_apply_in_the_order_of_their_channels(opened):
    values = np.zeros((1, 16))
    values[0, :5], values[0, 10:13] = (1, 2, 3, 90, 90), (0, 50, 0)
    expected = [[1, 2, 3], [1, 12, 3], [1, 12, -77], [1, 2, 53]]
    np.testing.assert_allclose(opened(bvh(values)).positions()[0], expected, atol=1e-9)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\ufeff" + CLEAN.replace("\n", " \n\n"),
        "Exported walk\n" + CLEAN.rstrip(),
        CLEAN.replace("Hips\n{", "Hips {").replace("Frames:", "Frames :\t"),
        CLEAN.replace("OFFSET", "offset").replace("Xrotation", "XROTATION"),
    ],
)
def test_files_as_other_programs_save_them(opened, text):
    found, clean = opened(text), opened(CLEAN)
    assert found.joints == clean.joints
    assert found.joints[1].name == "Left Leg"
    np.testing.assert_array_equal(found.values, clean.values)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN[:200], "no MOTION section.*cut off"),
        (CLEAN[:-30], r"line 42 has 1\d values, not 16; is it cut off"),
        (CLEAN[: CLEAN.rstrip().rindex("\n")], "9 frames, and its header says 10; is it cut off"),
        (CLEAN.replace("70.000000", "nan", 1), "line 33 must hold finite numbers"),
        (CLEAN.replace("0.0333333", "0"), "Frame Time is 0"),
        (CLEAN.replace("  }\n}\n", "  }\n"), "hierarchy is damaged"),
        (CLEAN.replace("1 Xrotation", "1 Xscale"), "joint LeftFoot has unknown"),
        ("a,b\n1,2", "not BVH"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(opened, text, message):
    with pytest.raises(ValueError, match=f"clip.bvh: .*{message}"):
        opened(text)


def test_a_written_file_reads_back(opened, tmp_path):
    reverie.write(tmp_path / "copy.bvh.gz", clip := opened(CLEAN))
    copy = reverie.read(tmp_path / "copy.bvh.gz")
    assert (copy.joints, copy.frame_rate) == (clip.joints, clip.frame_rate)
    np.testing.assert_array_equal(copy.values, clip.values)


@pytest.mark.parametrize("spread", [5, 200])
def test_any_motion_survives_features(opened, rng, spread):
    clip = opened(bvh(walk(60) + rng.normal(0, spread, (60, 16)) * (np.arange(16) // 3 != 4)))
    features = MotionFeatures.of(clip)
    back = features.decode(features.encode(clip), clip)
    np.testing.assert_allclose(back.positions(), clip.positions(), atol=1e-6)


@pytest.mark.parametrize("up", [1, 2])
def test_features_ignore_place_and_heading(opened, up):
    def moved(clip, rotation, position):
        root, *rest = clip.poses
        return clip.posed([root.within(Pose(rotation, position)), *rest])

    clip = moved(opened(bvh(walk())), Rotation.from_euler("x", 90 * (up - 1), True), np.zeros(3))
    other = moved(clip, Rotation.from_rotvec(2.5 * np.eye(3)[up]), 99 * (1 - np.eye(3)[up]))
    features = MotionFeatures.of(clip)
    assert features.up == up
    np.testing.assert_allclose(features.encode(other), features.encode(clip), atol=1e-9)
    assert not [name for name in features.names if "position" in name]


def test_a_root_that_only_carries_the_body_is_passed_over(opened):
    carrier = "ROOT Stage\n{\nOFFSET 0 0 0\nCHANNELS 1 Yrotation\nJOINT"
    header = HEADER.replace("ROOT", carrier) + "}\n"
    clip = opened(bvh(np.c_[np.full(150, 30), walk()], header=header))
    features = MotionFeatures.of(clip)
    assert (features.body, features.names) == (1, MotionFeatures.of(opened(bvh(walk()))).names)
    back = features.decode(features.encode(clip), clip)
    np.testing.assert_allclose(back.positions(), clip.positions(), atol=1e-6)


def test_resampling_turns_the_short_way_round(opened):
    values = np.zeros((2, 16))
    values[:, 5], values[:, 0] = (170, -170), (0, 8)
    middle = opened(bvh(values)).resampled(60).values[1]
    np.testing.assert_allclose([middle[0], abs(middle[5])], [4, 180], atol=1e-3)
    assert MotionFeatures.of(opened(bvh(walk(), 120))).frame_rate == pytest.approx(30, 1e-4)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            "Head",
            "Neck",
            "another skeleton than a.bvh: it has joint Neck where that has joint Head",
        ),
        ("0 -80 0", "0 -200 0", "a skeleton 1.75 times the size"),
        ("0 -80 0", "80 0 0", "another skeleton than a.bvh: LeftFoot lies elsewhere"),
    ],
)
def test_mixed_skeletons_are_refused(opened, old, new, message):
    clips = [opened(CLEAN, "a.bvh"), opened(bvh(walk(), header=HEADER.replace(old, new)), "b.bvh")]
    with pytest.raises(ValueError, match=f"b.bvh has {message}"):
        MotionFeatures.of(clips)


def test_an_animation_lasts_as_long_as_its_clip(opened, tmp_path):
    reverie.plot.save_animation(tmp_path / "a.gif", replace(opened(bvh(walk(51))), frame_rate=50))
    with Image.open(tmp_path / "a.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (26, 40)

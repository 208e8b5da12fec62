import os
import shutil
import struct
import subprocess

import cv2
import numpy as np
import pytest

from dolor.core.errors import InputError
from dolor.core.records import Frame, Tick
from dolor.replay.readers import ReadOptions, open_recording
from dolor.replay.readers.video import silence_decoders
from tests.support.miniatures import picture, write_video

silence_decoders()  # OpenCV reads the setting once, at the first video of any test
needs_ffmpeg = pytest.mark.skipif(
    not shutil.which("ffmpeg") and not os.environ.get("CI"), reason="ffmpeg is not installed"
)


def frames_of(path, **options):
    samples = open_recording(path, options=ReadOptions(**options))
    return [Frame(s.time_s, s.luma.copy()) for s in samples if isinstance(s, Frame)]


def encode(path, pictures, *arguments, frames_per_s=10):
    source = f"-v error -f rawvideo -pix_fmt gray -s 64x48 -r {frames_per_s} -i -".split()
    command = ["ffmpeg", *source, *arguments, str(path)]
    subprocess.run(command, input=np.array(pictures).tobytes(), check=True)
    return path


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("limited.mp4", "-pix_fmt yuv420p"),
        ("full.mp4", "-pix_fmt yuvj420p"),
        ("deep.mov", "-pix_fmt yuv420p10le"),
        ("interlaced.mp4", "-pix_fmt yuv420p -flags +ildct"),
        ("webcam.avi", "-c:v mjpeg -q:v 2"),
        ("reordered.avi", "-c:v libx264 -pix_fmt yuv420p"),
        ("packed.avi", "-c:v rawvideo -pix_fmt yuyv422"),
        ("grey.mkv", "-c:v ffv1"),
        ("windows.wmv", "-q:v 2"),
        ("old.mpg", "-r 25 -q:v 2"),
    ],
)
def test_each_format_gives_full_range_grey_on_time(tmp_path, capfd, caplog, name, arguments):
    path = encode(tmp_path / name, [picture(30)] * 10 + [picture(220)] * 10, *arguments.split())
    frames = frames_of(path)
    assert len(frames) == (30 if name == "old.mpg" else 20)
    for frame in frames:
        expected = picture(30 if frame.time_s < 0.97 else 220)
        assert np.abs(frame.luma.astype(int) - expected).mean() < 2
    assert list(open_recording(path))[-1] == Tick(2.0)
    assert (capfd.readouterr().err, caplog.text) == ("", "")


@needs_ffmpeg
@pytest.mark.parametrize("pixels", ["yuv420p", "yuvj420p"])
@pytest.mark.parametrize("shade", [0, 114, 255])
def test_a_blank_first_frame_does_not_spoil_the_range(tmp_path, pixels, shade):
    pictures = [np.full_like(picture(), shade), *[picture()] * 5]
    last = frames_of(encode(tmp_path / "v.mp4", pictures, "-pix_fmt", pixels))[-1]
    assert np.abs(last.luma.astype(int) - picture()).mean() < 2


@needs_ffmpeg
def test_frames_keep_their_own_times(tmp_path, caplog):
    arguments = ["-vf", "select='not(between(n,5,24))'", "-vsync", "vfr", "-pix_fmt", "yuv420p"]
    frames = frames_of(encode(tmp_path / "v.mkv", [picture()] * 30, *arguments))
    assert [frame.time_s for frame in frames] == [n / 10 for n in (*range(5), *range(25, 30))]
    assert not caplog.text


def test_the_rotation_tag_is_obeyed(tmp_path):
    path = write_video(tmp_path / "phone.mov", [picture()] * 3)
    content = bytearray(path.read_bytes())
    matrix = content.index(b"tkhd") + 44
    content[matrix : matrix + 20] = struct.pack(">5i", 0, 65536, 0, -65536, 0)  # a quarter turn
    path.write_bytes(content)
    assert np.abs(frames_of(path)[0].luma.astype(int) - np.rot90(picture(), -1)).mean() < 4


@pytest.mark.parametrize(("frames_per_s", "kept"), [(5, 10), (15, 30), (25, 30), (60, 30)])
def test_about_fifteen_frames_a_second_are_kept(tmp_path, frames_per_s, kept):
    path = write_video(tmp_path / "v.mp4", [picture()] * 2 * frames_per_s, frames_per_s)
    assert len(frames_of(path)) == kept


def test_a_video_cut_short_gives_what_is_whole(tmp_path, caplog, capfd):
    noise = np.random.default_rng(0).integers(0, 255, (100, 48, 64), np.uint8)
    path = write_video(tmp_path / "v.avi", list(noise), 10)
    whole = frames_of(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    capfd.readouterr()
    frames = frames_of(path)
    assert 40 < len(frames) < 60
    assert all(np.array_equal(a.luma, b.luma) for a, b in zip(frames[:-1], whole, strict=False))
    assert "cut short" in caplog.text
    assert not capfd.readouterr().err


@needs_ffmpeg
@pytest.mark.parametrize(
    ("name", "form"), [("v.h264", "h264"), ("v.mp4", "h264"), ("v.mjpeg", "mjpeg")]
)
def test_a_bare_stream_needs_its_rate(tmp_path, name, form):
    path = encode(tmp_path / name, [picture()] * 60, "-f", form)
    with pytest.raises(InputError, match="--fps"):
        frames_of(path)
    samples = list(open_recording(path, options=ReadOptions(frames_per_s=30)))
    assert samples[-1] == Tick(2.0)


def test_a_given_rate_overrules_a_video(tmp_path):
    path = write_video(tmp_path / "v.mp4", [picture()] * 3, 25)
    assert [frame.time_s for frame in frames_of(path, frames_per_s=2)] == [0, 0.5, 1]


def test_text_and_half_a_picture_are_refused_without_chatter(tmp_path, capfd):
    (tmp_path / "notes.nfo").write_text("some words\n" * 2000)
    (tmp_path / "half.png").write_bytes(cv2.imencode(".png", picture())[1].tobytes()[:-30])
    for path in tmp_path.iterdir():
        with pytest.raises(InputError, match=path.name):
            frames_of(path)
    assert not capfd.readouterr().err


def test_a_folder_of_pictures_needs_times(tmp_path, caplog):
    for number in (8, 9, 10, 11, 13, 14):
        cv2.imwrite(str(tmp_path / f"frame{number}.png"), picture(number))
    (tmp_path / "frame14.png").write_bytes(b"\x89PNG")
    (tmp_path / "._frame8.png").write_bytes(b"")
    with pytest.raises(InputError, match="--fps"):
        frames_of(tmp_path)
    seen = [(f.time_s, f.luma[20, 30]) for f in frames_of(tmp_path, frames_per_s=10)]
    assert seen == [(0, 8), (0.1, 9), (0.2, 10), (0.3, 11), (0.5, 13)]
    assert "frame14.png" in caplog.text
    (tmp_path / "frames.csv").write_text("file,time\nframe9.png,100\nframe8.png,100.25\n")
    assert [(f.time_s, f.luma[20, 30]) for f in frames_of(tmp_path)] == [(0, 9), (0.25, 8)]


def test_a_still_lasts_a_whole_window_and_ticks_follow_their_frames(tmp_path):
    cv2.imwrite(str(tmp_path / "still.png"), picture())
    samples = list(open_recording(tmp_path / "still.png"))
    assert [s.time_s for s in samples if isinstance(s, Tick)] == [1, 2, 3, 4, 5, 6, 7]
    assert [type(s) for s in samples if s.time_s == 3] == [Frame, Tick]

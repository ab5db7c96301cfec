import gc
import tempfile
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from scenewise.batch import each_image
from scenewise.errors import InputError
from scenewise.io import video
from scenewise.io.drawings import drawn_video, is_drawing, video_part
from scenewise.io.frame_store import FrameStore
from scenewise.io.images import image_size, load_image
from scenewise.io.inputs import find_inputs
from scenewise.io.video import read_frames, read_video_header

NOISE = list(np.random.default_rng(0).integers(0, 256, (20, 32, 48, 3), dtype=np.uint8))
GREYS = [np.full((32, 48, 3), 10 * number, np.uint8) for number in range(1, 21)]


def shade(pixels):
    return round(pixels.mean() / 10)


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        *((suffix, "libx264") for suffix in ("mp4", "MOV", "mkv", "avi", "ts", "h264", "flv")),
        ("avi", "mpeg4"),
        ("webm", "libvpx-vp9"),
        ("wmv", "wmv2"),
    ],
)
def test_frames_have_their_numbers_and_times_in_every_container(write_video, tmp_path, suffix, codec):
    path = write_video(tmp_path / f"путь: 1.{suffix}", GREYS, codec=codec, layout="yuv420p")
    assert read_video_header(path) == (48, 32, 20, "")
    frames = list(read_frames(path))
    assert [frame.number for frame in frames] == [shade(frame.pixels) for frame in frames] == list(range(1, 21))
    assert [frame.seconds for frame in frames] == pytest.approx(np.arange(20) / 10)
    assert [frame.number for frame in read_frames(path, 3, (5, 14))] == [5, 8, 11, 14]


@pytest.mark.parametrize("suffix", ["mp4", "mkv"])
def test_a_variable_frame_rate_keeps_each_timestamp(write_video, tmp_path, suffix):
    times = [0, 40, 50, 700, 733, 2000]
    path = write_video(tmp_path / f"a.{suffix}", GREYS[:6], times, "libx264", "yuv420p")
    assert [round(1000 * frame.seconds) for frame in read_frames(path)] == times


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_frames_are_turned_and_mirrored_as_tagged(write_video, tmp_path, turns, mirrored):
    path = write_video(tmp_path / "a.mov", NOISE[:1], prepare=lambda s: s.set_display_rotation(90 * turns, mirrored))
    expected = np.rot90(NOISE[0], turns)[:, :: -1 if mirrored else 1]
    np.testing.assert_array_equal(next(read_frames(path)).pixels, expected)
    assert image_size(f"{path}#1") == expected.shape[1::-1]


def test_narrow_pixels_are_widened(write_video, tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)

    path = write_video(tmp_path / "a.mp4", GREYS[:1], codec="libx264", layout="yuv420p", prepare=widen)
    assert next(read_frames(path)).pixels.shape == (32, 64, 3)


def test_a_16_bit_video_has_one_scale_unless_it_is_chosen(write_video, tmp_path, monkeypatch):
    pictures = [np.full((8, 8), value, np.uint16) for value in (800, 4000)]
    path = write_video(tmp_path / "a.mkv", pictures, codec="ffv1", layout="gray16le")
    assert [frame.pixels[0, 0].tolist() for frame in read_frames(path)] == [[50] * 3, [250] * 3]
    monkeypatch.setenv("SCENEWISE_BITS", "10")
    assert [frame.pixels[0, 0, 0] for frame in read_frames(path)] == [200, 255]


def test_a_frames_transparency_shows_the_background():
    pixels = np.dstack([NOISE[0], np.tile(np.uint8([0, 255]), (32, 24))])
    np.testing.assert_array_equal(video.upright(av.VideoFrame.from_ndarray(pixels, "rgba")), load_image(pixels))
    deep = av.VideoFrame.from_ndarray(pixels.astype(np.uint16) << 4, "rgba64le")
    np.testing.assert_array_equal(video.upright(deep), load_image(pixels))


@pytest.mark.parametrize(
    ("suffix", "options"),
    [("mov", {"movflags": "faststart"}), ("mkv", {"codec": "ffv1", "layout": "bgr0"}), ("avi", {})],
)
def test_a_truncated_video_gives_its_first_frames_and_names_the_loss(write_video, tmp_path, suffix, options):
    path = write_video(tmp_path / f"a.{suffix}", NOISE, **options)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    frames = []
    with pytest.raises(InputError, match=rf"a\.{suffix} is cut short") as caught:
        frames.extend(read_frames(path))
    assert 7 < len(frames) < 11 and f"after frame {len(frames)}" in str(caught.value)
    np.testing.assert_array_equal([frame.pixels for frame in frames], NOISE[: len(frames)])
    assert find_inputs([path]).skipped == (str(caught.value),)
    assert not find_inputs([path], frames=(1, 5)).skipped


def test_a_damaged_video_costs_only_its_later_frames(write_video, tmp_path):
    path = write_video(tmp_path / "a.mov", NOISE)
    pieces = path.read_bytes().split(b"\x89PNG")
    path.write_bytes(b"\x89PNG".join(pieces[:13]) + b"????" + b"\x89PNG".join(pieces[13:]))
    write_video(tmp_path / "b/c.mov", GREYS[:2])
    (tmp_path / "d.mp4").write_bytes(b"not a video")
    Image.fromarray(GREYS[6]).save(tmp_path / "e.png")
    inputs, skipped = find_inputs([tmp_path]), []
    results = list(each_image(lambda _, pixels: shade(pixels), inputs.items, skipped, ""))
    assert [result is None for _, result in results[:20]] == [False] * 12 + [True] * 8
    assert [(item.name, item.clip, item.frame, item.seconds, result) for item, result in results[20:]] == [
        ("b/c.mov#000001", "b/c.mov", 1, 0, 1),
        ("b/c.mov#000002", "b/c.mov", 2, 0.1, 2),
        ("e.png", "", 1, None, 7),
    ]
    assert skipped == [f"{path} is damaged: the frames from 13 on are lost"]
    assert len(inputs.skipped) == 1 and "d.mp4" in inputs.skipped[0]


def test_a_playlist_under_a_videos_name_opens_no_other_file(write_video, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_video(tmp_path / "other.mov", GREYS)
    (tmp_path / "a.mp4").write_text("ffconcat version 1.0\nfile other.mov\n")
    with pytest.raises(InputError, match="not a video"):
        next(read_frames("a.mp4"))


@pytest.mark.parametrize(("every", "frames"), [(0, None), (1.5, None), (1, (0, 4)), (1, (5, 4)), (1, "1-4"), (1, 4)])
def test_an_impossible_choice_of_frames_is_refused(every, frames):
    with pytest.raises(InputError, match="frames"):
        read_frames("a.mp4", every, frames)


def test_memory_does_not_grow_with_the_video(write_video, tmp_path):
    picture = np.zeros((200, 200, 3), np.uint8)
    items = find_inputs([write_video(tmp_path / "a.avi", [picture] * 300, codec="mpeg4", layout="yuv420p")]).items
    tracemalloc.start()
    assert sum(1 for _ in each_image(lambda _, pixels: pixels.copy(), items, [], "")) == 300
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 60 * picture.nbytes


def test_a_store_decodes_once_and_leaves_no_file(write_video, tmp_path, monkeypatch):
    path, decoded = write_video(tmp_path / "a.mov", GREYS), []
    upright = video.upright
    monkeypatch.setattr(video, "upright", lambda *values: decoded.append(1) or upright(*values))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    store = FrameStore(path, range(4, 15))
    assert not decoded
    assert [shade(load_image(f"{path}#{number}")) for number in (9, 4, 14, 9)] == [9, 4, 14, 9]
    assert len(decoded) == 11 and list(tmp_path.iterdir()) == [path]
    del store
    gc.collect()
    assert shade(load_image(f"{path}#9")) == 9 and len(decoded) == 12
    with pytest.raises(InputError, match="no frame 21"):
        load_image(f"{path}#21")


def test_a_drawn_video_keeps_times_and_colours_and_is_whole_or_absent(tmp_path):
    path, times, colour = tmp_path / "out/a.mp4", [0, 0.04, 0.5, 0.6], (200, 60, 30)
    with drawn_video(path) as add:
        for seconds in (times[:3], times[3:]):
            add(video_part([Image.new("RGB", (33, 21), colour)] * len(seconds), (33, 21)), seconds)
    frames = list(read_frames(path))
    assert [frame.seconds for frame in frames] == times and is_drawing(path)
    np.testing.assert_allclose(frames[-1].pixels, np.full((22, 34, 3), colour), atol=4)
    with av.open(str(path)) as container:
        assert container.duration / av.time_base == pytest.approx(0.7)
    before = path.read_bytes()
    with pytest.raises(KeyboardInterrupt), drawn_video(path) as add:
        add(video_part([Image.new("RGB", (8, 8))], (8, 8)), [0])
        raise KeyboardInterrupt
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before

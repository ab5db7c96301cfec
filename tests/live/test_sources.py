import threading
import traceback
from urllib.parse import quote

import av
import numpy as np
import pytest

from scenewise.errors import InputError
from scenewise.live import sources
from scenewise.live.masking import masked
from scenewise.live.sources import Shot, find_source

pytestmark = pytest.mark.usefixtures("short_waits")


def greys(*indices):
    return [np.full((48, 64, 3), 8 * index, np.uint8) for index in indices]


def played(source):
    """Return each frame's index and take, the messages, and the error if any."""
    frames, messages = [], []
    try:
        for item in source.play(threading.Event()):
            if isinstance(item, Shot):
                frames.append((round(item.pixels().mean() / 8), item.take))
            else:
                messages.append(item)
    except InputError as error:
        return frames, messages, error
    return frames, messages, None


def serving_file(site, data, length=lambda _: None):
    def answer(handler, number):
        handler.send_response(200)
        handler.end_headers()
        handler.wfile.write(data[: length(number)])

    return site(answer)


def test_a_file_keeps_each_frames_own_time_and_then_ends(write_video, monkeypatch):
    class Clock:
        now = 100.0

        def monotonic(self):
            return self.now

        def wait(self, seconds):
            self.now += max(seconds, 0)

    clock, times = Clock(), [0, 40, 80, 1000, 1010, 5000]
    monkeypatch.setattr(sources, "time", clock)
    due = [clock.now - 100 for _ in find_source(str(write_video(times))).play(clock)]
    assert due == pytest.approx([time / 1000 for time in times])


def test_a_loop_starts_a_new_take(write_video):
    shots = find_source(str(write_video([0, 1])), loop=True).play(threading.Event())
    assert [next(shots).take for _ in range(5)] == [0, 0, 1, 1, 2]


def test_a_lost_stream_is_retried_so_often_and_then_is_an_error(network_camera):
    camera = network_camera(lambda number: {1: greys(1, 2, 3), 3: greys(4, 5, 6)}.get(number))
    frames, messages, error = played(find_source(f"http://{camera.host}", retries=3))
    assert frames == [(1, 0), (2, 0), (3, 0), (4, 2), (5, 2), (6, 2)]
    assert [message[-13:] for message in messages] == [f"Retry {number} of 3." for number in (1, 2, 3)]
    assert "gave up after 3 retries" in str(error)
    assert len(camera.requests) == 4


def test_a_steady_spell_earns_the_retries_back(network_camera, monkeypatch):
    monkeypatch.setattr(sources, "_STEADY", 0)
    camera = network_camera(lambda number: greys(1, 2, 3) if number <= 4 else None)
    frames, _, error = played(find_source(f"http://{camera.host}", retries=1))
    assert (len(frames), len(camera.requests), bool(error)) == (12, 5, True)


def test_a_stream_that_never_opens_is_not_retried(network_camera):
    camera = network_camera(lambda _: None)
    _, messages, error = played(find_source(f"http://{camera.host}", retries=3))
    assert (messages, len(camera.requests)) == ([], 1)
    assert "cannot open" in str(error) and "401" in str(error)


def test_a_stream_that_falls_silent_is_lost(network_camera, monkeypatch):
    monkeypatch.setattr(sources, "_PATIENCE", 0.5)
    finished = threading.Event()

    def frames(_):
        yield from greys(*range(30)) * 3
        finished.wait()

    shown, _, error = played(find_source(f"http://{network_camera(frames).host}"))
    finished.set()
    assert shown and "no picture came" in str(error)


def test_a_streams_damaged_frame_costs_only_itself(network_camera):
    camera = network_camera(lambda _: [*greys(1, 2), b"\xff\xd8" + bytes(300), *greys(3)])
    source = find_source(f"http://{camera.host}")
    assert played(source)[0] == [(1, 0), (2, 0), (3, 0)]
    assert source.damaged == 1


def test_a_recording_at_a_url_resumes_and_has_an_end(site, write_video, monkeypatch):
    monkeypatch.setattr(sources, "_paced", lambda shots, _: (shot for _, shot in shots))
    data = write_video(range(0, 3000, 100)).read_bytes()
    whole_in_the_end = serving_file(site, data, lambda number: len(data) // 2 if number == 1 else None)
    frames, messages, error = played(find_source(f"http://{whole_in_the_end.host}/a.mkv", retries=2))
    assert ([index for index, _ in frames], len(messages), error) == (list(range(30)), 1, None)
    never_whole = serving_file(site, data, lambda _: len(data) // 2)
    assert "breaks off" in str(played(find_source(f"http://{never_whole.host}/a.mkv", retries=2))[2])


def test_a_16_bit_stream_keeps_its_depth_through_a_dark_spell(site, tmp_path, monkeypatch):
    monkeypatch.setattr(sources, "_paced", lambda shots, _: (shot for _, shot in shots))
    with av.open(str(tmp_path / "a.mkv"), "w") as container:
        stream = container.add_stream("ffv1", rate=10, width=64, height=48, pix_fmt="gray16le")
        for value in (3840, 512, 1280):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((48, 64), value, np.uint16), "gray16le")))
        container.mux(stream.encode())
    server = serving_file(site, (tmp_path / "a.mkv").read_bytes())
    frames, _, error = played(find_source(f"http://{server.host}/a.mkv"))
    assert ([index for index, _ in frames], error) == ([30, 4, 10], None)


def test_secrets_are_sent_but_never_shown(network_camera, capfd, caplog):
    camera = network_camera(lambda number: greys(1, 2, 3) if number == 1 else None)
    url = f"http://admin:hunter2@{camera.host}/hunter3?key=hunter4"
    av.logging.set_level(av.logging.DEBUG)
    caplog.set_level(1, "libav")
    source = find_source(url, retries=1)
    _, messages, error = played(source)
    assert camera.requests[0].path == "/hunter3?key=hunter4"
    said = "".join([repr(source), *messages, *traceback.format_exception(error), *capfd.readouterr(), caplog.text])
    assert messages and camera.host in said and "hunter" not in said


@pytest.mark.parametrize(
    "form",
    [
        "rtsp://admin:{}@camera:554/live",
        "http://camera/video?user=admin&pwd={}",
        "http://camera?token={}",
        "rtsp://me@camera/user=admin_password={}_channel=1",
        "admin:{}@camera/live",
        "rtsp:/admin:{}@camera",
    ],
)
def test_no_part_of_a_secret_is_shown_however_it_is_spelled(form):
    rng = np.random.default_rng(0)
    for _ in range(300):
        secret = "".join(rng.choice(list("ZZZZ@:/?#=&% []"), 8))
        assert "Z" not in masked(form.format(secret)) + masked(form.format(quote(secret)))


def test_what_is_harmless_is_kept():
    assert masked("rtsp://admin:pw@camera:554/live") == "rtsp://***@camera:554/***"
    assert masked("http://[::1]:80/") == "http://[::1]:80"
    assert masked("videos/a walk.mp4") == "videos/a walk.mp4"

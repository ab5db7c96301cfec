import gc
import threading
import weakref
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from scenewise.context.camera import Camera
from scenewise.detect.foreign import Foreign
from scenewise.detections import NEIGHBOURS, Detections
from scenewise.errors import InputError
from scenewise.live import analysis
from scenewise.live.analysis import Analyst, Models, load_models
from scenewise.live.session import Session
from scenewise.live.sources import Shot, find_source
from scenewise.parallel import is_worker
from scenewise.place_model import PlaceModel


class Spy:
    """A model whose one candidate names its frame, and which notes the past that each frame comes with."""

    outlook = None

    def __init__(self, pause=lambda _: None):
        self.pasts, self.pause = {}, pause

    def propose(self, frame, _):
        assert not is_worker(), "a worker's networks get only a share of the cores"
        index = round(frame.pixels.mean() / 8)
        self.pause(index)
        return Detections([[0, 0, 1, 1]], [index], [0], ("thing",))

    def decide(self, frame, candidates, *_):
        assert not frame.moment.after
        self.pasts[int(candidates.scores[0])] = [int(past.scores[0]) for past in frame.moment.before]
        return candidates

    def presence_in(self, *_):
        return np.ones(1)


def grey(index):
    return np.full((48, 64, 3), 8 * index, np.uint8)


def test_a_busy_model_goes_on_to_the_newest_frame_and_the_rest_are_freed(network_camera, until):
    stream = find_source(f"http://{network_camera(lambda _: map(grey, range(30))).host}")
    is_busy, all_came, shots = threading.Event(), threading.Event(), []

    def play(stop):
        try:
            for shot in stream.play(stop):
                shots.append(weakref.ref(shot))
                yield shot
                if len(shots) == 2:
                    is_busy.wait(60)
        finally:
            gc.collect()
            held.extend(index for index, shot in enumerate(shots) if shot())
            all_came.set()

    held, spy = [], Spy(lambda index: index == 1 and (is_busy.set(), all_came.wait(60)))
    with Session(Models((spy,), ("spy",)), SimpleNamespace(play=play)) as session:
        until(lambda: session.view.is_over)
    assert spy.pasts == {0: [], 1: [0], 29: [1, 0]}
    assert held == [1, 29]
    assert (session.view.analysed, session.view.dropped, session.view.state) == (3, 27, "failed")


def test_the_past_is_bounded_nearest_first_and_forgotten_at_a_break(until):
    def play(_):
        for index in range(14):
            yield Shot(grey(index).view, take=index // 12)
            until(lambda index=index: index in spy.pasts)

    spy = Spy()
    with Session(Models((spy,), ("spy",)), SimpleNamespace(play=play)) as session:
        until(lambda: session.view.is_over)
    assert spy.pasts[11] == list(range(10, 10 - 2 * NEIGHBOURS, -1))
    assert (spy.pasts[12], spy.pasts[13], session.view.state) == ([], [12], "ended")


def test_a_models_failure_ends_the_session_and_stays_off_the_page(write_video, until):
    source = find_source(str(write_video([0, 1])), loop=True)
    with Session(Models((Spy(lambda _: 1 / 0),), ("spy",)), source) as session:
        until(lambda: session.view.is_over)
    assert isinstance(session.error, ZeroDivisionError)
    assert session.view.state == "failed" and "division" not in session.view.message


@pytest.mark.parametrize("context", [True, False])
def test_live_finds_what_detect_does(model, picture, context):
    expected = model.detect(picture, context=context)
    assert len(expected)
    for finding in Analyst(Models((model, model), ("a", "b"))).read(picture, context).findings:
        np.testing.assert_array_equal(finding.detections.scores, expected.scores)
        np.testing.assert_array_equal(finding.presence, list(model.presence(picture, context=context).values()))


def test_models_that_cannot_run_are_named(model, monkeypatch):
    cameras = replace(model.context, experts={"camera": Camera({"gate": object(), "yard": object()})})
    files = {
        "rescorer": replace(model, detector=Foreign.__new__(Foreign)),
        "cameras": replace(model, context=cameras),
        "rooms": PlaceModel.__new__(PlaceModel),
    }
    monkeypatch.setattr(analysis, "load", files.get)
    for paths, cause in (
        (["rescorer"], "rescorer: this model holds no detector"),
        (["cameras"], "gate.*yard.*--camera"),
        (["rooms", "rooms"], "second place model"),
        (["rtsp://admin:hunter2@camera"], r"rtsp://\*\*\*@camera is not a model"),
    ):
        with pytest.raises(InputError, match=cause):
            load_models(paths)
    assert load_models(["rooms", "cameras"], "yard").names == ("cameras",)

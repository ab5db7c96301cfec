import threading
import time
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BytesIO
from pathlib import Path

import av
import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.live import sources
from scenewise.live.analysis import Models
from scenewise.live.server import listening, serving
from scenewise.live.session import Session


@pytest.fixture(scope="session")
def model_file():
    return Path(__file__).parents[1] / "data/format-1.model"


@pytest.fixture(scope="session")
def model(model_file):
    return sw.load(model_file)


@pytest.fixture(scope="session")
def picture(model_file):
    """An image in which that model finds something."""
    return sw.load_image(model_file.with_suffix(".png"))


@pytest.fixture(scope="session")
def jpeg():
    def encode(pixels):
        file = BytesIO()
        Image.fromarray(pixels).save(file, "JPEG", quality=95)
        return file.getvalue()

    return encode


@pytest.fixture(scope="session")
def until():
    def wait(condition):
        deadline = time.monotonic() + 60
        while not (value := condition()):
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.005)
        return value

    return wait


@pytest.fixture
def write_video(tmp_path):
    """Writes frames whose grey level is 8 times their index, at these times in milliseconds."""

    def write(times, name="clip.mkv"):
        with av.open(tmp_path / name, "w") as container:
            stream = container.add_stream("mjpeg", 1000, width=64, height=48, pix_fmt="yuvj420p")
            for index, moment in enumerate(times):
                frame = av.VideoFrame.from_ndarray(np.full((48, 64, 3), 8 * index, np.uint8))
                frame.pts = moment
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        return tmp_path / name

    return write


@pytest.fixture
def short_waits(monkeypatch):
    monkeypatch.setattr(sources, "_FIRST_WAIT", 0.001)


@pytest.fixture
def site():
    """Serves `answer(handler, number of the request)` on loopback. The server's `requests` are the handlers so far."""
    with ExitStack() as stack:

        def serve(answer):
            class Handler(BaseHTTPRequestHandler):
                def do_GET(self):
                    server.requests.append(self)
                    try:
                        answer(self, len(server.requests))
                    except ConnectionError:
                        self.close_connection = True

                def log_message(self, *_):
                    pass

            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            server.requests, server.host = [], f"127.0.0.1:{server.server_port}"
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
            stack.callback(server.shutdown)
            return server

        yield serve


@pytest.fixture
def network_camera(site, jpeg):
    """Serves Motion JPEG. `frames(number of the connection)` gives the pixels to send, or None to refuse."""

    def serve(frames):
        def answer(handler, number):
            if (sent := frames(number)) is None:
                handler.send_error(401)
                return
            handler.send_response(200)
            handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=cut")
            handler.end_headers()
            for pixels in sent:
                data = pixels if isinstance(pixels, bytes) else jpeg(pixels)
                head = b"--cut\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data)
                handler.wfile.write(head + data + b"\r\n")

        return site(answer)

    return serve


@pytest.fixture
def live():
    """Starts a session and its page on loopback, and returns the session and the link."""
    with ExitStack() as stack:

        def start(source, *detectors, places=None, token=None):
            session = Session(Models(detectors, tuple(f"m{n}" for n in range(len(detectors))), places), source)
            door = stack.enter_context(listening("127.0.0.1", 0, token))
            stack.enter_context(serving(session, door))
            return stack.enter_context(session), door.link

        yield start

import json
import signal
import subprocess
import sys
import threading
from http.client import HTTPConnection
from urllib.parse import urlsplit

import numpy as np
import pytest

from scenewise.errors import InputError
from scenewise.live import browser, run, server
from scenewise.live.browser import MOST_BYTES, Browser
from scenewise.live.server import listening

OPTIONS = {"host": "127.0.0.1", "port": 0, "token": None, "retries": 1, "loop": False, "tell": print}
COMMAND = (
    "from scenewise.cli import main; import signal; "
    "signal.signal(signal.SIGINT, signal.default_int_handler); main.main()"
)


def ask(link, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(link).netloc, timeout=60)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    connection.request("GET" if body is None else "PUT", path, body, named)
    response = connection.getresponse()
    response.body = response.read()
    connection.close()
    return response


def facts(link):
    return json.loads(ask(link, "/frame").body.partition(b"\n")[0])


def test_other_sites_can_neither_read_nor_drive(live):
    session, link = live(Browser())
    own = link.rstrip("/")
    for headers in (
        {"Host": "rebound.example"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example:80", "Origin": "http://127.0.0.1.rebound.example:80"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "image"},
        {"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"},
    ):
        for path, body in (("/", None), ("/setup", None), ("/frame", None), ("/context", b"off"), ("/camera", b"x")):
            assert ask(link, path, body, **headers).status == 403, (headers, path)
    assert session.context
    assert ask(link, "/", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="document").status == 200
    assert ask(link, "/setup", Host="localhost:9").status == ask(link, "/setup", Host="[::1]:9").status == 200
    assert ask(link, "/context", b"off", Origin=own, Sec_Fetch_Site="same-origin").status == 204
    assert not session.context
    for path in ("/", "/frame", "/absent"):
        headers = ask(link, path, Origin=own).headers
        assert headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]
        assert "Access-Control-Allow-Origin" not in headers


def test_a_token_is_asked_for_everything_that_holds_data(live):
    _, link = live(Browser(), token="open sésame&")
    for path, body in (("/", None), ("/setup", None), ("/frame", None), ("/context", b"on")):
        for query in ("", "?token=", "?token=open", "?token=%ff"):
            assert ask(link, path + query, body).status == 403
        right = f"{path}?{urlsplit(link).query}"
        assert ask(link, right, body, Host="workshop.example").status in (200, 204)
        assert ask(link, right, body, Origin="http://other.example").status == 403


def test_only_loopback_goes_without_a_token(monkeypatch):
    assert not any(map(server.is_loopback, ["0.0.0.0", "::", "192.0.2.1", "localhost.example", ""]))
    with listening("localhost", 0) as door:
        assert door.token is None
    monkeypatch.setattr(server, "is_loopback", lambda _: False)  # so that the test opens no port to the network
    with listening("127.0.0.1", 0) as one, listening("127.0.0.1", 0) as other:
        assert one.token != other.token and len(one.token) >= 32 and one.link.endswith(one.token)
    with pytest.raises(InputError, match="not empty"), listening("127.0.0.1", 0, ""):
        pass


def test_a_pages_frames_are_bounded_and_from_one_page(live, jpeg, picture, until, monkeypatch):
    monkeypatch.setattr(browser, "_SILENCE", 1e12)
    session, link = live(Browser())
    good, wide = jpeg(picture), jpeg(np.zeros((8, 1921, 3), np.uint8))
    for body, status in ((b"text", 400), (wide, 400), (good[:700], 400), (bytes(MOST_BYTES + 1), 413), (good, 204)):
        assert ask(link, "/camera?sender=a", body).status == status
    assert ask(link, "/camera?sender=b", good).status == 409
    assert until(lambda: session.view.reading).pixels.shape == picture.shape
    assert ask(link, "/frame?after=x").status == ask(link, "/context", b"maybe").status == 400
    monkeypatch.setattr(browser, "_SILENCE", 0)
    assert ask(link, "/camera?sender=b", good).status == 204


def test_a_files_end_is_an_end(model_file, write_video, monkeypatch, capsys):
    monkeypatch.setattr(run, "_FAREWELL", 0)
    assert run.run([str(model_file)], str(write_video([0, 10, 20])), **OPTIONS) == 0
    assert "The video has ended." in capsys.readouterr().out


@pytest.mark.parametrize(
    ("source", "changes", "cause"),
    [
        ("absent.mp4", {}, "absent.mp4: no such file"),
        ("admin:hunter2@camera/live", {}, "no such file"),
        ("ftp://admin:hunter2@camera/live", {}, "starts with one of"),
        (__file__, {}, "video"),
        ("browser", {"loop": True}, "--loop is for a video file"),
    ],
)
def test_a_mistake_comes_before_any_link(model_file, capsys, source, changes, cause):
    with pytest.raises(InputError, match=cause) as caught:
        run.run([str(model_file)], source, **OPTIONS | changes)
    assert "hunter2" not in str(caught.value) and not capsys.readouterr().out


def test_a_taken_port_is_named(model_file):
    with listening("127.0.0.1", 0) as door, pytest.raises(InputError, match=r"^port \d+ is taken"):
        run.run([str(model_file)], "browser", **OPTIONS | {"port": door.listener.getsockname()[1]})


@pytest.mark.skipif(sys.platform == "win32", reason="a child cannot be sent Ctrl-C")
@pytest.mark.parametrize("ending", ["lost", "ctrl-c"])
def test_the_command_ends_cleanly_and_keeps_the_password(model_file, network_camera, picture, until, ending):
    cut = threading.Event()

    def frames():
        while not cut.wait(0.02):
            yield picture

    camera = network_camera(lambda number: frames() if number == 1 else None)
    url = f"http://admin:hunter2@{camera.host}/video?key=hunter3"
    command = [sys.executable, "-c", COMMAND, "live", model_file, "--source", url, "--port", "0", "--retries", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            link = process.stdout.readline().strip()
            until(lambda: facts(link)["analysed"] > 1)
            said = ask(link, "/setup").body.decode()
            if ending == "lost":
                cut.set()
                said += until(lambda: (last := facts(link))["state"] == "failed" and last["message"])
            else:
                process.send_signal(signal.SIGINT)
            said += "".join(process.communicate(timeout=60))
        finally:
            cut.set()
            process.kill()
    assert camera.host in said and "hunter" not in said and "Traceback" not in said
    assert process.returncode == (2 if ending == "lost" else 0)
    assert said.splitlines()[-1].startswith("scenewise: error: lost http://" if ending == "lost" else "Stopped.")

"""The live view's frames a second and resident memory, with one viewer that fetches every frame it can.

    python benchmarks/live.py VIDEO MODEL... [--minutes 10] [--rate 60] [--viewer eager|slow|none]

Each model has a run of its own; join models with a comma to run them together. The video's first 600 frames are saved
again as H.264 at `--rate` and looped, so that the source is not the limit. Reading memory takes Linux.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from http.client import HTTPConnection
from itertools import chain
from pathlib import Path
from urllib.parse import urlsplit

import av
import numpy as np

from scenewise.io.video import read_frames


def write_clip(source: Path, target: Path, rate: int) -> str:
    frames = read_frames(source, frames=(1, 600))
    first = next(frames)
    with av.open(target, "w") as container:
        stream = container.add_stream("libx264", rate, {"preset": "veryfast"})
        stream.cctx.height, stream.cctx.width = (side // 2 * 2 for side in first.pixels.shape[:2])
        for frame in chain([first], frames):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame.pixels)))
        container.mux(stream.encode())
        return f"{stream.cctx.width} x {stream.cctx.height}"


def usage(pid: int) -> tuple[float, float]:
    """Return a process's CPU seconds and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    ticks, pages = int(fields[11]) + int(fields[12]), int(fields[21])
    return ticks / os.sysconf("SC_CLK_TCK"), pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def measure(models: list[str], clip: Path, seconds: float, viewer: str) -> str:
    command = [sys.executable, "-m", "scenewise", "live", *models, "--source", str(clip), "--loop", "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            if not (link := process.stdout.readline()):
                sys.exit(process.stderr.read())
            address = urlsplit(link.strip()).netloc
            connection = HTTPConnection(address)

            def fetch(after: int) -> dict:
                if viewer != "eager":
                    connection.close()  # the server would have, by now
                connection.request("GET", f"/frame?after={after}&prior=0&since={since}")
                return json.loads(connection.getresponse().read().partition(b"\n")[0])

            since, shown, memory = -1, 0, []
            first = facts = fetch(-1)
            start, cpu = time.monotonic(), usage(process.pid)[0]
            while (elapsed := time.monotonic() - start) < seconds:
                time.sleep({"eager": 0, "slow": 2, "none": 1}[viewer])
                if viewer != "none":
                    before, facts = facts, fetch(facts["count"])
                    shown += facts["analysed"] > before["analysed"]
                    since = facts["beliefs"][-1]["time"] if facts["beliefs"] else since
                if elapsed >= len(memory):
                    memory.append(usage(process.pid)[1])
            analysed, elapsed = fetch(-1)["analysed"] - first["analysed"], time.monotonic() - start
            cpu = usage(process.pid)[0] - cpu
        finally:
            process.terminate()
    tenths = " ".join(f"{part.max():.0f}" for part in np.array_split(np.array(memory), min(10, len(memory))))
    return (
        f"{analysed / elapsed:.1f} frames a second analysed, {shown / elapsed:.1f} shown; {cpu / elapsed:.2f} cores "
        f"busy, {1000 * cpu / analysed:.0f} ms of CPU a frame; peak MB in each tenth of the run: {tenths}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("video", type=Path)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--rate", type=int, default=60)
    parser.add_argument("--viewer", choices=["eager", "slow", "none"], default="eager")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        print(f"{write_clip(options.video, clip, options.rate)} at {options.rate} frames a second", flush=True)
        for models in options.models:
            print(f"{models}: {measure(models.split(','), clip, 60 * options.minutes, options.viewer)}", flush=True)


if __name__ == "__main__":
    main()

"""What a command imports, and the compiled code that is kept between runs."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from scipy import special

import scenewise as sw
from scenewise import cache, logistic
from scenewise.features import runtime

DATA = Path(__file__).parent / "data"
NEVER = {"torch", "sklearn", "lightgbm", "matplotlib", "onnx", "av", "rich", "scipy.special", "scipy.linalg"}
COMMAND = """
import sys
from scenewise.cli.main import main
try:
    main()
finally:
    print(*sys.modules, sep="\\n")
"""
NOTE = "Compiling"


def python(*words, cwd=None, **variables):
    command = [sys.executable, "-B", *map(str, words)]
    done = subprocess.run(command, cwd=cwd, env=os.environ | variables, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    ("words", "unneeded"),
    [
        (["--help"], {"numpy", "PIL", "numba", "openvino"}),
        (
            ["detect", DATA / "format-1.model", DATA / "format-1.png", "-o", "out.json"],
            {"scenewise.detect.boosted", "scenewise.features.gabor", "scenewise.learn.forest", "numba.np.arraymath"},
        ),
        (["gist", DATA / "format-2.png", "-o", "out.csv"], {"openvino", "scenewise.model"}),
        (["places", DATA / "format-2-places.model", DATA / "format-2.png", "-o", "out.csv"], {"openvino"}),
    ],
)
def test_a_command_imports_only_what_it_uses(tmp_path, words, unneeded):
    done = python("-c", COMMAND, *words, cwd=tmp_path)
    if NOTE in done.stderr:  # which takes the whole compiler
        done = python("-c", COMMAND, *words, cwd=tmp_path)
    assert NOTE not in done.stderr
    assert not (NEVER | unneeded) & set(done.stdout.splitlines())


def test_a_kernel_is_compiled_again_only_when_what_it_is_made_of_changes(tmp_path):
    (tmp_path / "outer.py").write_text(
        "from inner import step\nfrom numbers_ import SCALE\nfrom scenewise.lanes import kernel\n"
        "@kernel\ndef result(x):\n    return step(x) * SCALE\n"
    )
    program = """
import sys
from pathlib import Path
from scenewise.cache import compile_watchers
compile_watchers.append(lambda: print("compiled", end=" "))
for step, scale, is_damaged in [(1, 2, 0), (1, 2, 0), (5, 2, 0), (5, 3, 0), (5, 3, 1), (5, 3, 0)]:
    Path("inner.py").write_text(f"from scenewise.lanes import inlined\\n@inlined\\ndef step(x): return x + {step}")
    Path("numbers_.py").write_text(f"SCALE = {scale}")
    for path in Path("kept/kernels").iterdir() if is_damaged else ():
        path.write_bytes(path.read_bytes()[:-9])
    for name in ("outer", "inner", "numbers_"):
        sys.modules.pop(name, None)
    sys.path_importer_cache.clear()
    sys.modules["scenewise.compiling"]._sources.cache_clear() if "scenewise.compiling" in sys.modules else None
    print(__import__("outer").result(1))
"""
    lines = python("-c", program, cwd=tmp_path, SCENEWISE_CACHE=str(tmp_path / "kept")).stdout.splitlines()
    assert lines == ["compiled 4", "4", "compiled 12", "compiled 18", "compiled 18", "18"]
    assert not (tmp_path / "__pycache__").exists()


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SCENEWISE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def adding(amount):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy")
    stored = numpy_helper.from_array(np.float32([amount]), "amount")
    graph = helper.make_graph([helper.make_node("Add", ["x", "amount"], ["y"])], "", [x], [y], [stored])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)])
    return runtime.Network(model.SerializeToString())(np.float32([1]))[0].item()


def test_each_network_gets_its_own_kept_code(folder, monkeypatch):
    assert (adding(2), adding(3)) == (3, 4)
    monkeypatch.setattr(runtime, "_frontends", None)
    assert (adding(2), adding(3)) == (3, 4)


def test_training_keeps_no_networks(folder):
    class Probe:
        def __getattr__(self, name):
            raise ZeroDivisionError(adding(2))

    with pytest.raises(ZeroDivisionError, match="3"):
        sw.train(Probe())
    assert not (folder / "networks").exists()
    assert adding(2) == 3 and (folder / "networks").exists()


@pytest.mark.parametrize("share", [0, 0.02, 0.5, 0.95])
def test_kept_code_that_is_cut_short_is_replaced(folder, share):
    adding(2)
    (path,) = (folder / "networks").iterdir()
    size = path.stat().st_size
    os.truncate(path, int(share * size))
    assert adding(2) == 3 and path.stat().st_size > share * size


def test_a_folder_that_cannot_be_written_changes_nothing(folder):
    folder.write_text("a file, since permissions do not bind the superuser")
    assert adding(2) == 3


def test_the_entries_used_longest_ago_make_room(folder, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 300)
    for age, key in enumerate("abc"):
        cache.keep(path := cache.entry("shelf", key), key.encode() * 100)
        os.utime(path, (age, age))
    cache.entry("shelf", "a")
    cache.keep(cache.entry("shelf", "d"), b"d" * 100)
    cache.keep(cache.entry("shelf", "e"), b"e" * 301)
    assert sorted(path.read_bytes()[:1] for path in (folder / "shelf").iterdir()) == [b"a", b"c", b"d"]


def test_racing_writers_leave_one_whole_entry(folder):
    path, versions = cache.entry("shelf", "key"), [bytes([i]) * 100_000 for i in range(16)]

    def race(contents):
        cache.keep(path, contents)
        return path.read_bytes()

    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(race, versions)) <= set(versions)
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_the_logistic_functions_are_those_of_scipy(dtype):
    x = (np.random.default_rng(0).normal(size=(6, 5)) * [0.01, 1, 10, 100, 1000]).astype(dtype)
    x[0, :2] = -np.inf
    calls = [("expit", {}), ("log_expit", {})]
    calls += [(name, {"axis": axis}) for name in ("logsumexp", "log_softmax", "softmax") for axis in (None, 0, -1)]
    for name, options in calls:
        ours, theirs = getattr(logistic, name)(x, **options), getattr(special, name)(x, **options)
        np.testing.assert_allclose(ours, theirs, rtol=100 * np.finfo(dtype).eps, atol=1e-30, strict=True, err_msg=name)
    assert logistic.logsumexp([-np.inf, -np.inf]) == -np.inf

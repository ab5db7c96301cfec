"""Model files that were cut, edited or made to mislead. Each is refused in one line, or else works."""

import copy
import io
import json
import os
import pickle
import struct
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from google.protobuf.message import DecodeError
from onnx import TensorProto, helper, numpy_helper

import scenewise as sw
from scenewise.features.crops import resample
from scenewise.features.runtime import Network
from scenewise.io import archive
from scenewise.io.graphs import check_graph

DATA = Path(__file__).parent / "data"
MODELS = sorted(path.stem for path in DATA.glob("*.model"))
INDEX = "scenewise.json"
PIXELS = sw.load_image(DATA / "format-2.png")
FOUND = sw.Detections(
    [[10, 20, 40, 50], [12, 22, 40, 52], [60, 5, 80, 25]], [0.7, 0.3, 0.8], [0, 0, 1], ("ship", "Car")
)
ODD_VALUES = [None, True, "", "x", -1, 0, 1, 3, 1000, 10**9, 10**30, -0.5, 1e300, np.nan, np.inf, [], [0], [[1, 2]], {}]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def members_of(name):
    with zipfile.ZipFile(DATA / f"{name}.model") as file:
        return {member: file.read(member) for member in file.namelist()}


def packed(path, members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path, "w", method) as file:
        for name, contents in members.items():
            file.writestr(name, contents)
    return path


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def slots(node):
    """Yield every place in a JSON tree, as a container and a key."""
    for key in node if isinstance(node, dict) else range(len(node)):
        yield node, key
        if isinstance(node[key], dict | list):
            yield from slots(node[key])


def first(members, suffix):
    return next(name for name in members if name.endswith(suffix))


def use(path):
    model = sw.load(path)
    if isinstance(model, sw.PlaceModel):
        model.recognize([PIXELS] * 2, sequence=True)
        model.scene_of(model.tracker().step(PIXELS))
    elif hasattr(model.detector, "detect"):
        pixels = sw.load_image(DATA / "format-1.png") if hasattr(model.detector, "backbone") else PIXELS
        model.detect(pixels)
        model.presence(pixels)
    else:
        model.rescore(PIXELS, FOUND, moment=sw.Moment("", (FOUND,), (FOUND[:2],)))
        model.presence(PIXELS, FOUND)
    return getattr(model, "thresholds", None)


def is_refused(path):
    try:
        use(path)
    except sw.InputError as error:
        assert "\n" not in str(error)
        return True
    return False


def with_other_tree(members, rng):
    index = json.loads(members[INDEX])
    places = list(slots(index))
    node, key = places[rng.integers(len(places))]
    match rng.integers(4):
        case 0:
            del node[key]
        case 1:
            alike = [(a, b) for a, b in places if type(a[b]) is type(node[key])]
            other, other_key = alike[rng.integers(len(alike))]
            node[key] = copy.deepcopy(other[other_key])
        case _:
            node[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return members | {INDEX: json.dumps(index)}


def with_other_array(members, rng):
    name = rng.choice([name for name in members if name.endswith(".npy")])
    array = np.load(io.BytesIO(members[name]))
    odd = rng.choice([-1, 0, 10**6, -(2**31)] if array.dtype.kind == "i" else [-1, 0, 1e30, np.inf, -np.inf, np.nan])
    changes = [
        lambda: array[:-1],
        lambda: array[..., :1],
        lambda: array[:0],
        lambda: array[None],
        lambda: array.T,
        lambda: array.sum(),
        lambda: np.concatenate([array, array]),
        lambda: array.astype(rng.choice(["?", "u1", "i1", "f2", ">f8", "g", "c8", "U3"])),
        lambda: np.where(rng.random(array.shape) < 0.3, odd, array).astype(array.dtype),
    ]
    return members | {name: npy(changes[rng.integers(len(changes))]())}


@pytest.mark.parametrize("change", [with_other_tree, with_other_array])
@pytest.mark.parametrize("name", MODELS)
def test_any_edit_is_refused_or_works(tmp_path, name, change):
    members, rng = members_of(name), np.random.default_rng(0)
    assert not is_refused(packed(tmp_path / "model", members))
    assert sum(is_refused(packed(tmp_path / "model", change(members, rng))) for _ in range(10)) > 0


@pytest.mark.parametrize("name", MODELS)
def test_changed_bytes_are_refused_or_change_nothing(tmp_path, name):
    original, rng = (DATA / f"{name}.model").read_bytes(), np.random.default_rng(0)
    sw.load(DATA / f"{name}.model").save(tmp_path / "expected")
    for trial in range(20):
        contents = bytearray(original)
        contents[-1 - rng.integers(len(contents) if trial % 2 else 400)] ^= 1 << rng.integers(8)
        (tmp_path / "model").write_bytes(contents)
        try:
            sw.load(tmp_path / "model").save(tmp_path / "again")
        except sw.InputError:
            continue
        assert (tmp_path / "again").read_bytes() == (tmp_path / "expected").read_bytes()


def refused_in_little_memory(path, message):
    sw.load(DATA / "format-2-places.model")
    tracemalloc.start()
    try:
        with pytest.raises(sw.InputError, match=message):
            sw.load(path)
        return tracemalloc.get_traced_memory()[1] < 4 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("method", "message"), [(zipfile.ZIP_DEFLATED, "damaged"), (zipfile.ZIP_BZIP2, "packed")])
def test_a_member_is_not_unpacked_past_the_size_that_it_states(tmp_path, method, message):
    path = packed(tmp_path / "model", {INDEX: bytes(10 << 20)}, method)
    path.write_bytes(path.read_bytes().replace(struct.pack("<I", 10 << 20), struct.pack("<I", 100)))
    assert refused_in_little_memory(path, message)


@pytest.mark.parametrize("shape", [(10**8,), (10**6, 10**6), (0, 10**15), (-1,)])
def test_an_array_gets_no_room_for_what_its_header_claims(tmp_path, shape):
    members, header = members_of("format-2-places"), io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": shape})
    members[first(members, ".npy")] = header.getvalue()
    assert refused_in_little_memory(packed(tmp_path / "model", members), "damaged")


def test_an_array_of_pickles_is_never_opened(tmp_path):
    class Marker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "opened"),)

    members = members_of("format-2-places")
    members[first(members, ".npy")] = npy(np.array([Marker()]))
    assert is_refused(packed(tmp_path / "model", members)) and not (tmp_path / "opened").exists()


@pytest.mark.parametrize("depth", [40, 100_000])
def test_the_nesting_of_the_index_is_limited(tmp_path, depth):
    with pytest.raises(sw.InputError, match=r"limit.*32 deep"):
        sw.load(packed(tmp_path / "model", {INDEX: '{"version": 2, "model": ' + "[" * depth + "]" * depth + "}"}))


@pytest.mark.parametrize("members", [{INDEX: " " * 2001}, {INDEX: "", **{str(i): "" for i in range(50)}}])
def test_the_index_and_the_list_of_members_are_limited(tmp_path, monkeypatch, members):
    monkeypatch.setattr(archive, "MAX_INDEX_BYTES", 2000)
    monkeypatch.setattr(archive._Rationed, "ration", 2000)
    with pytest.raises(sw.InputError, match="index is past the limit"):
        sw.load(packed(tmp_path / "model", members))


def test_the_names_of_members_write_nothing(tmp_path, monkeypatch):
    members, folder = members_of("format-2-places"), tmp_path / "folder"
    folder.mkdir()
    monkeypatch.chdir(folder)
    name = first(members, ".npy")
    members |= {"../out.npy": members[name], INDEX: members[INDEX].replace(name.encode(), b"../out.npy")}
    use(packed(folder / "model", members))
    assert sorted(tmp_path.rglob("*")) == [folder, folder / "model"]


def test_a_folder_is_not_a_model(tmp_path):
    with pytest.raises(sw.InputError, match="not a file"):
        sw.load(tmp_path)


def test_a_loaded_model_can_be_sent_to_another_process():
    model = sw.load(DATA / "format-2-rescorer.model")
    sent = pickle.loads(pickle.dumps(model))
    np.testing.assert_array_equal(sent.rescore(PIXELS, FOUND).scores, model.rescore(PIXELS, FOUND).scores)


def views_of(index):
    return index["model"]["fields"]["detector"]["fields"]["views"]


def test_views_of_two_families_are_refused(tmp_path):
    members, others = members_of("format-2-fragments"), members_of("format-2-moments")
    index = json.loads(members[INDEX])
    views_of(index).append(views_of(json.loads(others[INDEX]))[0])
    with pytest.raises(sw.InputError, match="damaged"):
        sw.load(packed(tmp_path / "model", others | members | {INDEX: json.dumps(index)}))


def test_fragments_without_their_widths_are_refused(tmp_path):
    members = members_of("format-2-fragments")
    name = views_of(json.loads(members[INDEX]))[0]["fields"]["features"]["fields"]["places"]["file"]
    members[name] = npy(np.load(io.BytesIO(members[name]))[:, :4].clip(max=[12, 2, 2, 1]))
    with pytest.raises(sw.InputError, match="damaged"):
        sw.load(packed(tmp_path / "model", members))


@pytest.mark.parametrize("edge", [np.nan, np.inf, -1e300])
def test_a_box_that_a_network_put_nowhere_is_not_cropped(edge):
    with pytest.raises(ValueError, match="nowhere"):
        resample(np.zeros((4, 4, 3), np.uint8), np.array([0, edge, 3, 3]), 2, np.empty((2, 2, 3), np.float32))


def graph_of(*nodes, **contents):
    return helper.make_graph(list(nodes), "", [], [], **contents)


def node_with(value):
    return helper.make_node("Constant", [], ["y"], value=value)


def sparse(values, indices):
    return helper.make_sparse_tensor(values, indices, [4])


def function_of(*nodes, **contents):
    return helper.make_function("", "f", [], [], list(nodes), [], **contents)


def trained(**graphs):
    model = helper.make_model(graph_of())
    model.training_info.append(onnx.TrainingInfoProto(**graphs))
    return model


PLAIN = numpy_helper.from_array(np.zeros(1, np.int64))
IN_GRAPHS = {
    "initializer": lambda t: graph_of(initializer=[t]),
    "sparse values": lambda t: graph_of(sparse_initializer=[sparse(t, PLAIN)]),
    "sparse indices": lambda t: graph_of(sparse_initializer=[sparse(PLAIN, t)]),
    "attribute": lambda t: graph_of(node_with(t)),
    "attributes": lambda t: graph_of(node_with([PLAIN, t])),
    "sparse attribute": lambda t: graph_of(node_with(sparse(t, PLAIN))),
    "sparse attributes": lambda t: graph_of(node_with([sparse(t, PLAIN)])),
    "subgraph": lambda t: graph_of(node_with(graph_of(initializer=[t]))),
    "subgraphs": lambda t: graph_of(node_with([graph_of(node_with(t))])),
}
HOLDERS = {name: lambda t, make=make: helper.make_model(make(t)) for name, make in IN_GRAPHS.items()} | {
    "function": lambda t: helper.make_model(graph_of(), functions=[function_of(node_with(t))]),
    "function's default": lambda t: helper.make_model(
        graph_of(), functions=[function_of(attribute_protos=[helper.make_attribute("a", t)])]
    ),
    "initialization": lambda t: trained(initialization=graph_of(initializer=[t])),
    "algorithm": lambda t: trained(algorithm=graph_of(initializer=[t])),
}


def with_graph(path, graph):
    members = members_of("format-1")
    return packed(path, members | {first(members, ".onnx"): graph})


@pytest.mark.parametrize("where", HOLDERS)
def test_no_tensor_lies_in_another_file(tmp_path, where):
    check_graph(HOLDERS[where](PLAIN).SerializeToString())
    named = onnx.StringStringEntryProto(key="location", value="weights.bin")
    for outside in (TensorProto(external_data=[named]), TensorProto(data_location=TensorProto.EXTERNAL)):
        with pytest.raises(sw.InputError, match="reads other files"):
            sw.load(with_graph(tmp_path / "model", HOLDERS[where](outside).SerializeToString()))


@pytest.mark.parametrize(("operator", "domain"), [("Loop", ""), ("EPContext", "com.microsoft")])
def test_loops_and_operators_outside_the_standard_are_refused(tmp_path, operator, domain):
    model = helper.make_model(graph_of(helper.make_node(operator, [], [], domain=domain)))
    with pytest.raises(sw.InputError, match="operator"):
        sw.load(with_graph(tmp_path / "model", model.SerializeToString()))


def test_only_onnx_is_read_as_a_network(tmp_path):
    port = '<port id="0" precision="FP32"><dim>1</dim></port>'
    other_format = f"""<?xml version="1.0"?><net name="n" version="11"><layers>
        <layer id="0" name="x" type="Parameter" version="opset1"><data shape="1" element_type="f32"/>
        <output>{port}</output></layer>
        <layer id="1" name="y" type="Result" version="opset1"><input>{port}</input></layer></layers>
        <edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>""".encode()
    for contents in (other_format, b"", b"\x08\x08", b"\x08\x08" + other_format):
        with pytest.raises(sw.InputError, match="damaged"):
            sw.load(with_graph(tmp_path / "model", contents))
    with pytest.raises(sw.InputError, match="cannot run"):
        Network(other_format)(np.zeros(1, np.float32))


def test_what_passes_the_check_holds_no_outside_tensor_for_protobuf_either():
    outside, rng, passed = TensorProto(name="w", data_location=TensorProto.EXTERNAL), np.random.default_rng(0), 0
    for holder in HOLDERS.values():
        original = holder(outside).SerializeToString()
        for _ in range(200):
            contents = bytearray(original)
            contents[rng.integers(len(contents))] = rng.integers(256)
            try:
                check_graph(bytes(contents))
                text = str(onnx.load_from_string(bytes(contents)))
            except (ValueError, DecodeError):
                continue
            passed += 1
            assert "EXTERNAL" not in text
    assert passed > 50

"""What makes the deep detector cheap: thinning, sampled attention, the reducer, choosing a backbone, the spool."""

from dataclasses import dataclass

import numpy as np
import pytest
import torch
from onnx import TensorProto, helper
from PIL import Image

import scenewise as sw
from scenewise.demo.scenes import write_scenes
from scenewise.detect.base import Job
from scenewise.detect.deep import cache
from scenewise.detect.deep.reducer import Reducer
from scenewise.detect.deep.thrift import cheapest_backbone
from scenewise.features import attention, cuda, runtime
from scenewise.features.backbone import taps_of
from scenewise.features.dinov2 import Thinning, build_graph
from scenewise.features.graph import Graph
from scenewise.features.runtime import Network
from scenewise.features.weights import read_weights
from scenewise.io.spool import Spool, Spooled
from scenewise.progress import silent


def test_thinning_equals_the_later_blocks_run_on_the_best_patches_alone(tiny_backbone, monkeypatch):
    from transformers import Dinov2Model

    monkeypatch.setattr(runtime, "has_bfloat16", lambda: False)
    rng, weights = np.random.default_rng(0), read_weights(tiny_backbone)
    pixels, probe = rng.integers(256, size=(1, 70, 70, 3), dtype=np.uint8), rng.normal(size=128)
    tokens = Network(build_graph(weights, taps_of(weights), Thinning(probe, 0.3)))(pixels)[0][0]

    network = Dinov2Model.from_pretrained(tiny_backbone)
    plain = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        states = network(torch.tensor(plain).float().permute(0, 3, 1, 2), output_hidden_states=True).hidden_states
        early = np.hstack([torch.layer_norm(state[0, 1:], [64], eps=1e-6) for state in states[1:3]])
        kept = np.sort(np.argsort(-early @ probe)[:8])
        last = network.encoder.layer[3](network.encoder.layer[2](states[2][:, [0, *kept + 1]]))
    np.testing.assert_array_equal(np.flatnonzero(tokens[:, 128:].any(axis=1)), kept)
    np.testing.assert_allclose(tokens[:, :128], early, atol=0.02)
    np.testing.assert_allclose(tokens[kept, 192:], torch.layer_norm(last[0, 1:], [64], eps=1e-6), atol=0.02)


@pytest.mark.parametrize("count", [2, 7, 54, 392, 1201])
def test_a_band_reads_itself_exactly_and_the_rest_evenly(count):
    op = Graph()
    bands = attention.divide(op, "tokens")
    outputs = [helper.make_empty_tensor_value_info(name) for name in (bands.padded, bands.keys(op, 1), bands.bias)]
    graph = op.serialized("bands", [helper.make_tensor_value_info("tokens", TensorProto.FLOAT, [1, "n", 1])], outputs)
    padded, keys, bias = Network(graph)(np.zeros((1, count, 1), np.float32))
    assert list(padded[:count]) == list(range(count)) and keys.max() < count
    for own, read in zip(padded.reshape(attention.BANDS, -1), keys, strict=True):
        weights = np.bincount(read, np.exp(bias.ravel()), count)
        assert (weights[[0, *own]] >= 1).all()
        if count > 50:
            assert (weights[[0, *own]] == 1).all() and len(read) < 0.45 * count
            assert np.abs(np.cumsum(weights - 1)).max() < 2 * attention.STRIDE


def test_sampled_attention_hardly_changes_the_tokens(real_backbone, tmp_path):
    image = Image.open(sw.read_dataset(write_scenes(tmp_path, 1, 1)).samples[0].path).resize((322, 238))
    exact, sampled = (
        Network(build_graph(real_backbone, (1, 2, 3, 4), sampled=sampled))(np.array(image)[None])[0][0]
        for sampled in (False, True)
    )
    assert 0 < np.square(sampled - exact).mean() < 0.03 * exact.var(axis=0).mean()


def test_onnxruntime_agrees_on_sampled_attention(tiny_backbone, monkeypatch):
    monkeypatch.setattr(runtime, "has_bfloat16", lambda: False)
    monkeypatch.setattr(cuda, "_PROVIDER", "CPUExecutionProvider")
    weights, rng = read_weights(tiny_backbone), np.random.default_rng(0)
    graph = build_graph(weights, taps_of(weights), sampled=True)
    for shape in ((1, 14, 14, 3), (1, 126, 98, 3)):
        pixels = rng.integers(256, size=shape, dtype=np.uint8)
        np.testing.assert_allclose(Network(graph)(pixels)[0], cuda.on_gpu(graph)([pixels])[0], atol=0.01)


def test_a_patch_that_was_passed_over_keeps_its_early_channels_and_the_probe_finds_objects():
    torch.manual_seed(0)
    samples = torch.randn(3000, 64) @ torch.randn(64, 64)
    on_object = samples[:, 3] > samples[:, 20]
    reducer = Reducer(samples, on_object.float())
    whole, thinned = reducer(samples), reducer(samples * (torch.arange(64) < 32))
    assert whole[:, reducer.late].any() and not thinned[:, reducer.late].any()
    assert torch.equal(whole[:, ~reducer.late], thinned[:, ~reducer.late])
    fits = samples[:, :32] @ reducer.probe
    assert ((fits > fits.median()) == on_object).float().mean() > 0.95


@dataclass(frozen=True)
class Fading:
    """Finds the object exactly, unless its backbone is one of the shares that it `fails` at."""

    backbone: float
    fails: tuple

    def detect(self, frame):
        return sw.Detections([[0, 0, 10, 7 if self.backbone in self.fails else 10]], [0.9], [0], ("a",))


class Shares:
    def make(self, thinning):
        return thinning.share


@pytest.mark.parametrize(
    ("images", "fails", "chosen"),
    [(40, (), 0.1), (40, (0.1,), 0.4), (40, (0.4,), 0.7), (40, (0.7,), None), (9, (), None)],
)
def test_the_last_share_before_accuracy_falls_is_chosen(images, fails, chosen):
    samples = tuple(sw.Sample(str(i), None, 20, 20, sw.Labels([[0, 0, 10, 10]], [0])) for i in range(images))
    job = Job(sw.Dataset(("a",), samples), [np.arange(images)], False, "normal", 0, None, silent)
    result = cheapest_backbone(job, [Fading(1.0, fails)], Shares(), np.zeros(1), (0.7, 0.4, 0.1))
    assert result == (chosen and (chosen, chosen))


def test_the_spool_gives_back_what_it_was_given():
    rng, spool = np.random.default_rng(0), Spool(300)
    arrays = [rng.integers(100, size=rng.integers(1, 9, 3)).astype(kind)[::-1] for kind in ("i1", "u1", "f4") * 9]
    kept = [spool.keep(array) for array in arrays]
    assert 0 < sum(one.nbytes for one in kept if not isinstance(one, Spooled)) <= 300
    for position in rng.permutation(len(arrays)):
        np.testing.assert_array_equal(np.asarray(kept[position]), arrays[position], strict=True)


def test_tokens_on_disk_give_the_same_model(write_squares, tiny_backbone, brief, one_fold, tmp_path, monkeypatch):
    dataset, files = sw.read_dataset(write_squares(tmp_path, 2)), []
    monkeypatch.setattr(cache, "_PIXEL_BYTES", 1e6)
    for budget in (1e9, 0):
        monkeypatch.setattr(cache, "_TOKEN_BYTES", budget)
        sw.train(dataset, effort="quick", backbone=tiny_backbone).save(tmp_path / "model")
        files.append((tmp_path / "model").read_bytes())
    assert files[0] == files[1]


def test_the_runtime_for_a_gpu_gives_the_same_boxes_on_a_cpu_and_never_falls_back(squares, monkeypatch):
    image = squares.val / "0.png"
    expected = squares.model.detect(image)
    monkeypatch.setenv("SCENEWISE_DEVICE", "cuda")
    monkeypatch.setattr(cuda, "_PROVIDER", "AbsentExecutionProvider")
    with pytest.raises(sw.InputError, match="NVIDIA GPU"):
        sw.load(squares.file).detect(image)
    monkeypatch.setattr(cuda, "_PROVIDER", "CPUExecutionProvider")
    found = sw.load(squares.file).detect(image)
    np.testing.assert_allclose(np.sort(found.xyxy, axis=0), np.sort(expected.xyxy, axis=0), atol=0.5)


def test_what_the_runtime_for_a_gpu_cannot_run_is_an_input_error(tiny_backbone, monkeypatch):
    monkeypatch.setattr(cuda, "_PROVIDER", "CPUExecutionProvider")
    weights = read_weights(tiny_backbone)
    for graph in (b"\x08\x08", build_graph(weights, taps_of(weights))):
        with pytest.raises(sw.InputError, match="cannot run"):
            cuda.on_gpu(graph)([np.zeros(3)])

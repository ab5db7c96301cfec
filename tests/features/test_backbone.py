import numpy as np
import pytest
import torch
from safetensors.numpy import save_file

from scenewise.errors import InputError
from scenewise.features import runtime, weights
from scenewise.features.backbone import fetch_backbone
from scenewise.features.frame import Frame


@pytest.mark.parametrize(("bfloat16", "tolerance"), [(False, 0.005), (True, 0.06)])
def test_the_graph_computes_what_transformers_does(real_backbone, monkeypatch, bfloat16, tolerance):
    from transformers import Dinov2Model

    if bfloat16 and not runtime.has_bfloat16():
        pytest.skip("this CPU has no bfloat16")
    monkeypatch.setattr(runtime, "has_bfloat16", lambda: bfloat16)
    oracle = Dinov2Model.from_pretrained(weights.REPOSITORY).eval()
    backbone = fetch_backbone()
    for rows, columns in [(5, 8), (9, 4)]:
        coarse = np.random.default_rng(rows).integers(256, size=(rows * 2, columns * 2, 3), dtype=np.uint8)
        pixels = coarse.repeat(7, axis=0).repeat(7, axis=1)
        normalised = (pixels / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
        with torch.no_grad():
            result = oracle(torch.tensor(normalised).float().permute(2, 0, 1)[None], output_hidden_states=True)
        taps = [torch.layer_norm(result.hidden_states[block][0, 1:], [384], eps=1e-6) for block in (3, 6, 9, 12)]
        last = result.last_hidden_state[0]
        expected = torch.cat(taps, dim=1).reshape(rows, columns, -1), torch.cat([last[0], last[1:].mean(0)])
        for ours, theirs in zip(backbone.encode(pixels), expected, strict=True):
            assert np.linalg.norm(ours - theirs.numpy()) < tolerance * theirs.norm()


def test_the_gist_that_the_detector_leaves_is_the_one_computed_alone(squares):
    path, detector = squares.val / "0.png", squares.model.detector
    frame = Frame(path)
    detector.detect(frame)
    free = detector.backbone.describe(Frame("no such file, so nothing is computed", frame.shared))
    np.testing.assert_array_equal(free, detector.backbone.describe(Frame(path)))


def test_offline_the_error_says_what_to_do(monkeypatch):
    def unreachable(*_):
        raise ConnectionError

    monkeypatch.delenv("SCENEWISE_BACKBONE", raising=False)
    monkeypatch.setattr(weights, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(weights, "hf_hub_download", unreachable)
    with pytest.raises(InputError, match=r"model\.safetensors.*--backbone"):
        weights.read_weights()


def test_a_folder_with_the_wrong_contents_is_named(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="cannot read the backbone"):
        weights.read_weights(tmp_path)
    save_file({"other": np.zeros(3)}, tmp_path / "model.safetensors")
    monkeypatch.setenv("SCENEWISE_BACKBONE", str(tmp_path))
    with pytest.raises(InputError, match="does not hold a plain DINOv2"):
        weights.read_weights()


def test_the_network_in_integers_gives_nearly_the_same_gist_in_a_smaller_file(tiny_backbone):
    from scenewise.features.backbone import fetch_backbone
    from scenewise.features.quantize import input_ranges, quantized

    network, rng = fetch_backbone(tiny_backbone).network, np.random.default_rng(0)
    images = (rng.random((12, 56, 70, 3)) * rng.uniform(50, 255, (12, 1, 1, 3))).astype(np.uint8)
    small = quantized(network, input_ranges(network, images[:8]))
    exact, rough = (np.array([one(image[None])[1][0] for image in images[8:]]) for one in (network, small))
    assert 0 < np.linalg.norm(rough - exact) < 0.15 * np.linalg.norm(exact - exact.mean(axis=0))
    assert len(small.graph) < 0.85 * len(network.graph)

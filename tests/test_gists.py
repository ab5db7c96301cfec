import csv
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from PIL import Image

import scenewise as sw
from scenewise.features.reduced import fit_reduced
from scenewise.io.vectors import write_vectors
from scenewise.parts import GISTS

CLASSICAL = [kind for kind, part in GISTS.items() if part.classical]


def noise(*shape, seed=0):
    return np.random.default_rng(seed).integers(256, size=shape, dtype=np.uint8)


@pytest.mark.parametrize(
    ("file", "kind", "parameters"),
    [
        ("lmgist_default_unitweights", "gabor", {}),
        ("lmgist_alt_unitweights", "gabor", {"size": 128, "orientations": (6, 5, 4), "blocks": 3, "cutoff": 6}),
        ("lear_color_960", "lear", {}),
    ],
)
def test_the_values_are_those_of_the_original_programs(shared_data, file, kind, parameters):
    folder = shared_data / "gist-reference"
    rows = list(csv.reader((folder / f"{file}.csv").read_text().splitlines()))
    assert len(rows) == 24
    for name, *values in rows:
        pixels = sw.load_image(folder / "images" / name)
        if kind == "lear":
            side = min(pixels.shape[:2])
            pixels = pixels[(pixels.shape[0] - side) // 2 :, (pixels.shape[1] - side) // 2 :][:side, :side]
        np.testing.assert_allclose(sw.gist(pixels, kind, **parameters), np.array(values, float), atol=1e-5, rtol=0)


@pytest.mark.parametrize(
    ("kind", "count"), {"gabor": 512, "lear": 960, "steerable": 128, "steerable-slides": 384}.items()
)
def test_the_published_lengths(kind, count):
    values = sw.gist(noise(50, 70, 3), kind)
    assert (values.shape, values.dtype) == ((count,), np.float32)


@pytest.mark.parametrize("kind", GISTS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 3000), (3000, 2), (301, 417)])
def test_a_flat_tiny_or_thin_image_gives_finite_values(kind, shape, tiny_backbone):
    images = [noise(*shape, 3), *(np.full(shape, level, np.uint8) for level in (0, 77, 255))]
    assert np.isfinite(sw.gist(images, kind, **{} if kind in CLASSICAL else {"backbone": tiny_backbone})).all()


@pytest.mark.parametrize("kind", ["gabor", "steerable"])
def test_resizing_a_flat_image_invents_no_texture(kind):
    flat = np.full((301, 417, 3), (31, 200, 97), np.uint8)
    assert not sw.gist(flat, kind).any()
    assert not sw.gist(sw.synthesize(flat, kind).pixels, kind).any()


def test_one_image_in_any_form_and_a_batch_agree(tmp_path):
    batch = noise(5, 40, 60, 3)
    Image.fromarray(batch[3]).save(path := tmp_path / "a.png")
    rows = sw.gist(batch)
    assert rows.shape == (5, 512) and not np.array_equal(rows[2], rows[3])
    forms = [path, str(path), Image.open(path), batch[3]]
    np.testing.assert_array_equal([sw.gist(form) for form in forms], [rows[3]] * 4)
    np.testing.assert_array_equal(sw.gist(iter(forms)), [rows[3]] * 4)
    assert callable(sw.gist)  # no module of that name has taken its place


@pytest.mark.parametrize(
    ("kind", "parameters", "message"),
    [
        ("sift", {}, "choose from"),
        ("lear", {"size": 32}, "it has orientations, blocks"),
        ("gabor", {"size": 0}, "size"),
        ("gabor", {"size": 10**6}, "4096"),
        ("gabor", {"blocks": 2.5}, "blocks"),
        ("gabor", {"orientations": ()}, "orientations"),
        ("gabor", {"orientations": (8, -1)}, "orientations"),
        ("gabor", {"orientations": None}, "orientations"),
        ("gabor", {"cutoff": float("nan")}, "cutoff"),
        ("steerable", {"orientations": (4, 4)}, "orientations"),
        ("deep", {"backbone": 3}, "folder"),
    ],
)
def test_a_bad_parameter_is_named(kind, parameters, message):
    with pytest.raises(sw.InputError, match=message):
        sw.gist(noise(8, 8), kind, **parameters)


@pytest.mark.parametrize("image", [[], None, b"bytes", [noise(8, 8), "nowhere.png"], np.zeros((8, 8))])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(sw.InputError):
        sw.gist(image)


def test_lear_holds_only_a_few_copies_of_a_large_image():
    pixels = noise(1500, 2000, 3)
    sw.gist(pixels[:9, :9], "lear")
    tracemalloc.start()
    sw.gist(pixels, "lear")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * 1500 * 2000


def test_the_stored_gists_import_nothing_heavy():
    code = "import sys, scenewise.features.gabor, scenewise.features.steerable; print(*sys.modules)"
    assert not {"numba", "scipy"} & set(subprocess.check_output([sys.executable, "-c", code], text=True).split())


def test_synthesis_repeats_itself_and_reports_its_true_distance():
    image = np.asarray(Image.fromarray(noise(12, 40)).resize((90, 90), Image.Resampling.BICUBIC))
    parameters = {"size": 75, "orientations": (4, 4, 4), "blocks": 2}
    first, second = (sw.synthesize(image, **parameters) for _ in range(2))
    np.testing.assert_array_equal(first.pixels, second.pixels)
    wanted, found = sw.gist([image, first.pixels], **parameters)
    assert first.distance == pytest.approx(np.linalg.norm(found - wanted) / np.linalg.norm(wanted))
    assert first.distance < 0.05


@pytest.mark.parametrize(("count", "kept"), [(1, 1), (30, 29), (200, 80)])
def test_pca_keeps_the_widest_axes_that_the_images_have(count, kept):
    values = np.random.default_rng(count).normal(5, np.linspace(1, 3, 128), (count, 128)).astype(np.float32)
    projected = fit_reduced(None, values).project(values)
    widest = np.linalg.eigvalsh(np.cov(values.T, ddof=0))[::-1][:kept]
    np.testing.assert_allclose(projected.T @ projected / count, np.diag(widest), atol=1e-3)


def test_no_name_is_a_formula_or_breaks_the_csv(tmp_path):
    formulas = ["=1+1.png", "+a.png", "-a.png", "@a.png", " =a.png", "\t=a.png", '=f("a",1).png']
    others = ["a,b.png", 'a"b.png', "a\nb.png", "a\rb.png", "a;=1.png", "é.png"]
    names = [*formulas, *others, "\udcff.png"]
    write_vectors(tmp_path / "g.csv", [(name, np.array([-0.5, 2.0])) for name in names], len(names))
    with (tmp_path / "g.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.reader(file))
    assert rows == [[name, "-0.5", "2"] for name in [*(f"./{name}" for name in formulas), *others, "\\udcff.png"]]
    assert b'"a;=1.png"' in (tmp_path / "g.csv").read_bytes()  # where spreadsheets split at semicolons

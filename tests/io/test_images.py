import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from scenewise.errors import InputError
from scenewise.io.depth import VARIABLE, set_bits
from scenewise.io.images import image_size, list_images, load_image, read_header

NOISE = np.random.default_rng(0).integers(0, 256, (24, 40, 3), dtype=np.uint8)


def png(width, height, depth, rows, kind=2):
    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, depth, kind, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b"")


@pytest.mark.parametrize("suffix", ["png", "tif", "jpg"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_and_boxes_turn_upright_together(tmp_path, orientation, suffix):
    stored = Image.new("RGB", (40, 24))
    stored.paste((255, 255, 255), (8, 0, 16, 8))
    exif = stored.getexif()
    exif[0x0112] = orientation
    stored.save(path := tmp_path / f"a.{suffix}", exif=exif)
    expected = ImageOps.exif_transpose(stored)
    pixels = load_image(path)
    assert np.array_equal(pixels > 127, np.asarray(expected) > 127)
    assert pixels.flags.c_contiguous
    assert image_size(path) == expected.size
    assert read_header(path).turn_upright(np.array([[8.0, 0, 16, 8]])).tolist() == [list(expected.getbbox())]
    with Image.open(path) as image:
        assert np.array_equal(load_image(image), pixels)


@pytest.mark.parametrize("bits", [10, 12, 14, 16])
def test_sixteen_bit_images_scale_by_the_depth_that_they_use(tmp_path, bits):
    deep = NOISE.astype(np.uint16) << (bits - 8)
    assert np.array_equal(load_image(deep), NOISE)
    (tmp_path / "colour.png").write_bytes(png(40, 24, 16, b"".join(b"\0" + r.astype(">u2").tobytes() for r in deep)))
    assert np.array_equal(load_image(tmp_path / "colour.png"), NOISE)
    for name in ("grey.png", "grey.tif", "grey.pgm"):
        Image.fromarray(deep[..., 0]).save(tmp_path / name)
        assert np.array_equal(load_image(tmp_path / name), NOISE[..., [0, 0, 0]])


@pytest.mark.parametrize("opaque", [4095, 65535])
def test_twelve_bits_in_sixteen_with_alpha_or_as_netpbm(tmp_path, opaque):
    deep, alpha = NOISE.astype(np.uint16) << 4, np.full((24, 40, 1), opaque)
    alpha[0] = 0
    for kind, channels in (4, [0]), (6, [0, 1, 2]):
        rows = np.dstack([deep[..., channels], alpha]).astype(">u2")
        (path := tmp_path / "a.png").write_bytes(png(40, 24, 16, b"".join(b"\0" + r.tobytes() for r in rows), kind))
        assert (load_image(path) == np.where(alpha, NOISE[..., channels], 255)).all()
    path.write_bytes(whole := b"P6 40 24 %d\n" % opaque + deep.astype(">u2").tobytes())
    assert np.array_equal(load_image(path), NOISE)
    path.write_bytes(whole[:-9])
    with pytest.raises(InputError, match="truncated"):
        load_image(path)


def test_a_chosen_depth_overrides_the_rule_for_sixteen_bits_only(monkeypatch):
    monkeypatch.setenv(VARIABLE, "")
    deep = np.array([[160, 800]], np.uint16)
    for bits, expected in (12, [10, 50]), (8, [160, 255]), (None, [40, 200]):
        set_bits(bits)
        assert load_image(deep)[0, :, 0].tolist() == expected and np.array_equal(load_image(NOISE), NOISE)
    monkeypatch.setenv(VARIABLE, "twelve")
    with pytest.raises(InputError, match=VARIABLE):
        load_image(deep)


def test_cmyk_follows_its_profile(tmp_path):
    # A press on which any mixture but none or all of the inks is a grey of lightness 50, which is 119 in sRGB.
    table = b"mft1" + bytes(4) + bytes([4, 3, 2, 0]) + (np.eye(3) * 2**16).astype(">i4").tobytes()
    table += bytes(range(256)) * 4 + bytes([255, 128, 128, *[128] * 42, 0, 128, 128]) + bytes(range(256)) * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 0x02100000, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    for embedded, expected in (profile, [119] * 3), (profile[:99], [255, 0, 0]):
        Image.new("CMYK", (8, 8), (0, 255, 255, 0)).save(tmp_path / "a.jpg", icc_profile=embedded)
        np.testing.assert_allclose(load_image(tmp_path / "a.jpg")[0, 0], expected, atol=2)


def test_postscript_under_an_images_name_is_not_run(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.jpg", "EPS")
    with pytest.raises(InputError, match="not an image"):
        image_size(tmp_path / "a.jpg")


def test_negative_values_are_black(tmp_path):
    signed = np.array([[-9999, 4095]], dtype=np.int16)
    Image.fromarray(signed.astype(np.int32)).save(tmp_path / "a.tif")
    for source in (signed, tmp_path / "a.tif"):
        assert load_image(source)[0, :, 0].tolist() == [0, 255]


@pytest.mark.parametrize(
    ("mode", "colour", "suffix", "expected"),
    [
        ("CMYK", (0, 255, 255, 0), "jpg", [255, 0, 0]),
        ("CMYK", (0, 0, 0, 255), "tif", [0, 0, 0]),
        ("RGBA", (9, 9, 9, 0), "png", [255, 255, 255]),
        ("LA", (0, 128), "png", [127, 127, 127]),
        ("P", (10, 20, 30), "png", [10, 20, 30]),
        ("L", 77, "bmp", [77, 77, 77]),
        ("1", 1, "png", [255, 255, 255]),
    ],
)
def test_every_mode_becomes_rgb(tmp_path, mode, colour, suffix, expected):
    Image.new(mode, (8, 8), colour).save(path := tmp_path / f"图.{suffix}")
    np.testing.assert_allclose(load_image(path)[0, 0], expected, atol=1)


def test_a_palettes_transparent_colour_shows_the_background(tmp_path):
    Image.new("P", (8, 8), (10, 20, 30)).save(tmp_path / "a.png", transparency=0)
    assert load_image(tmp_path / "a.png").min() == 255


def test_content_decides_the_format_and_an_mpo_gives_its_first_picture(tmp_path):
    first, second = Image.new("RGB", (8, 8), "white"), Image.new("RGB", (8, 8))
    first.save(tmp_path / "a.png", format="MPO", save_all=True, append_images=[second])
    assert load_image(tmp_path / "a.png").min() == 255


def test_a_jpeg_is_judged_by_decoding(tmp_path):
    Image.fromarray(NOISE).save(path := tmp_path / "a.jpg")
    whole, pixels = path.read_bytes(), load_image(path)
    for complete in (whole + b"a camera's trailer", whole[:-2]):
        path.write_bytes(complete)
        assert np.array_equal(load_image(path), pixels)
    for broken in (*(whole[:end] for end in range(0, len(whole) - 40, 37)), b"text"):
        path.write_bytes(broken)
        with pytest.raises(InputError, match=r"a\.jpg"):
            load_image(path)


@pytest.mark.filterwarnings("error")
def test_the_pixel_limit_comes_from_the_header(tmp_path):
    (path := tmp_path / "a.png").write_bytes(png(16320, 12240, 8, b""))
    assert image_size(path) == (16320, 12240)
    path.write_bytes(png(31000, 26000, 8, b""))
    with pytest.raises(InputError, match=r"a\.png: 31000 x 26000 .* 300 megapixels"):
        load_image(path)
    with Image.open(path) as image, pytest.raises(InputError, match="300 megapixels"):
        load_image(image)
    path.write_bytes(png(10**5, 10**5, 8, b""))
    with pytest.raises(InputError, match=rf"a\.png: {10**10} pixels .* 300 megapixels"):
        load_image(path)


def test_arrays():
    assert np.array_equal(load_image(NOISE), NOISE)
    assert load_image(NOISE[..., ::-1]).flags.c_contiguous
    assert load_image(np.zeros((2, 2, 4), np.uint8)).min() == 255
    for bad in (NOISE / 255, NOISE.astype(int), NOISE.transpose(2, 0, 1), NOISE[None], NOISE[:0], None):
        with pytest.raises(InputError):
            load_image(bad)


def test_listing_is_natural_and_leaves_out_litter(make):
    wanted = ["a2.JPG", "A10.png", "b/1.jpeg"]
    root = make(dict.fromkeys([*wanted, "._a2.JPG", "__MACOSX/c.jpg", "Thumbs.db", ".cache/d.jpg"], b""))
    (root / "b/loop").symlink_to(root)
    assert list_images(root) == [root / name for name in wanted]

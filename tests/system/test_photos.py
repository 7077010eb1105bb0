"""Photos as people save them give the input that Transformers would give the network."""

import numpy as np
import pytest
from PIL import ExifTags, Image, PngImagePlugin
from transformers import AutoImageProcessor
from transformers.image_utils import load_image

XMP = '<x:xmpmeta xmlns:x="adobe:ns:meta/"><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def scene(width=93, height=61):
    """Colourful, with hard edges, and unlike itself under any turn."""
    blocks = np.random.default_rng(0).integers(0, 256, (9, 13, 4), dtype=np.uint8)
    return Image.fromarray(blocks).resize((width, height), Image.Resampling.NEAREST)


def oriented(orientation):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return exif


def png_xmp():
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", XMP)
    return info


# A file's name, its mode, and how it is saved.
KINDS = {
    "plain.jpg": ("RGB", {}),
    "unsubsampled.jpg": ("RGB", {"subsampling": 0}),
    "progressive.jpg": ("RGB", {"progressive": True}),
    "restarts.jpg": ("RGB", {"restart_marker_rows": 1}),
    "cmyk.jpg": ("CMYK", {}),
    "grey.jpg": ("L", {}),
    "xmp.jpg": ("RGB", {"xmp": XMP.encode()}),
    "UPPER CASÉ.JPEG": ("RGB", {}),
    "really a png.jpg": ("RGB", {"format": "PNG"}),
    "really a jpeg.png": ("RGB", {"format": "JPEG"}),
    "lossy.webp": ("RGB", {}),
    "alpha.webp": ("RGBA", {"lossless": True}),
    "turned.webp": ("RGB", {"exif": oriented(6)}),
    "plain.bmp": ("RGB", {}),
    "alpha.bmp": ("RGBA", {}),
    "palette.bmp": ("P", {}),
    "one bit.bmp": ("1", {}),
    "plain.tiff": ("RGB", {}),
    "alpha.tif": ("RGBA", {"compression": "tiff_lzw"}),
    "grey.tif": ("L", {"compression": "tiff_adobe_deflate"}),
    "turned.tif": ("RGB", {"exif": oriented(8)}),
    "plain.ppm": ("RGB", {}),
    "grey.pgm": ("L", {}),
    "alpha.png": ("RGBA", {}),
    "grey.png": ("L", {}),
    "grey alpha.png": ("LA", {}),
    "one bit.png": ("1", {}),
    "palette.png": ("P", {}),
    "palette alpha.png": ("P", {"transparency": 3}),
    "colour key.png": ("RGB", {"transparency": scene().getpixel((0, 0))[:3]}),
    "exif.png": ("RGB", {"exif": oriented(8)}),
    "xmp.png": ("RGB", {"pnginfo": png_xmp()}),
    **{f"exif {orientation}.jpg": ("RGB", {"exif": oriented(orientation)}) for orientation in range(1, 9)},
}


@pytest.fixture
def bundle(hexport, tiny_checkpoint, tmp_path):
    path = tmp_path / "tiny.hxp"
    hexport("compile", tiny_checkpoint, "--target", "cpu", "--precision", "f32", "-o", path)
    return path


@pytest.fixture
def levels_off(hexport, bundle, tiny_checkpoint, tmp_path):
    """How many grey levels our input for a photo is, at worst, from Transformers' input for it or for `like`."""
    processor = AutoImageProcessor.from_pretrained(tiny_checkpoint)

    def measure(photo, like=None):
        hexport("run", bundle, photo, "-o", tmp_path / "out", "--save-inputs")
        ours = np.load(tmp_path / "out" / photo.stem / "pixel_values.npy")
        # As an array, or the processor would act on a note of transparency that load_image leaves behind.
        theirs = processor(
            np.array(load_image(like or str(photo))), input_data_format="channels_last", return_tensors="np"
        ).pixel_values
        assert ours.shape == theirs.shape
        return round((abs(ours - theirs) * np.reshape(processor.image_std, (3, 1, 1)) * 255).max(), 2)

    return measure


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_file(levels_off, tmp_path, name):
    mode, options = KINDS[name]
    image = Image.merge(mode, scene().split()) if mode == "CMYK" else scene().convert(mode)
    image.save(tmp_path / name, **options)
    assert levels_off(tmp_path / name) <= 1


@pytest.mark.parametrize("size", [(1, 1), (5, 3), (2, 300), (3000, 40), (1280, 720)])
def test_every_shape(levels_off, tmp_path, size):
    scene(*size).save(tmp_path / "photo.png")
    assert levels_off(tmp_path / "photo.png") <= 1


def test_sixteen_bit_grey_is_scaled_where_pillow_would_clip_it(levels_off, tmp_path):
    grey = scene().convert("L")
    Image.fromarray(np.array(grey).astype(np.uint16) * 257).save(tmp_path / "deep.png")
    assert levels_off(tmp_path / "deep.png", like=grey) <= 1


def test_a_folder_is_its_photos_alone_even_with_the_results_inside_it(hexport, bundle, tmp_path):
    folder = tmp_path / "mes photos d'été"
    for name in ("a.JPG", "sub folder/é.png", ".hidden.png", ".cache/b.png", "@eaDir/a.JPG/thumbnail.jpg"):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        scene().convert("RGB").save(folder / name)
    for name in ("Thumbs.db", ".DS_Store", "._a.JPG", "notes.txt", "labels.csv", "clip.mp4", "a.raw"):
        (folder / name).write_text("no photo")
    for _ in range(2):
        results = hexport("run", bundle, folder, "-o", folder / "out", "--picture", "--json").json["results"]
        assert [result["input"] for result in results] == [f"{folder}/a.JPG", f"{folder}/sub folder/é.png"]


@pytest.mark.parametrize(
    ("kind", "share", "cause"),
    [
        ("JPEG", 0.7, "truncated"),
        ("PNG", 0.7, "truncated"),
        ("PNG", 0, "empty"),
        *[(kind, 0.7, "truncated") for kind in ("WebP", "BMP", "PPM")],
        ("TIFF", 0.7, "damaged"),
        ("GIF", 1, "its format is GIF"),
    ],
)
def test_an_unreadable_photo_is_named_with_the_cause(hexport, bundle, tmp_path, kind, share, cause):
    photo = tmp_path / "photo.jpg"
    scene().convert("RGB").save(photo, format=kind)
    photo.write_bytes(photo.read_bytes()[: int(photo.stat().st_size * share)])
    message = hexport("run", bundle, photo, "-o", tmp_path / "out", status=1).stderr
    assert "photo.jpg" in message
    assert cause in message
    assert not any(tmp_path.rglob("*.npy"))

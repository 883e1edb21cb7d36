"""PNG, TIFF and JPEG output: colour tags, metadata, sizes and write errors."""

import struct
from pathlib import Path

import OpenImageIO as oiio
import pytest
from PIL import Image, ImageCms, PngImagePlugin

from ffmpeg_bridge.readers.images import read_image
from tests.ffmpeg_bridge.media import (
    LOSSLESS,
    decode_frames,
    encode_frames,
    generate_scene,
    list_tree,
)
from tests.ffmpeg_bridge.media.images import (
    ADOBE_RGB,
    OPAQUE,
    create_icc_profile,
    decode_first_frame,
    generate_gradient,
)

OUTPUTS = ["out.png", "out.tif", "out.jpg --background white"]
XMP = """<x:xmpmeta xmlns:x="adobe:ns:meta/">
<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#">
<rdf:Description photoshop:Credit="Agency" tiff:Orientation="6">
<xmp:Thumbnails><rdf:Alt><rdf:li><xmpGImg:image>THUMBNAIL</xmpGImg:image></rdf:li></rdf:Alt>
</xmp:Thumbnails><GImage:Data>THUMBNAIL</GImage:Data>
</rdf:Description></rdf:RDF></x:xmpmeta>"""


@pytest.mark.parametrize("output", OUTPUTS)
def test_icc_profile_is_kept(vabcut, output):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(generate_scene(1)[0][0]).save("in.jpg", icc_profile=profile)
    vabcut(f"in.jpg -o {output}")
    with Image.open(output.split()[0]) as result:
        assert result.info["icc_profile"] == profile


def test_hdr_frames_are_tagged_in_png(vabcut):
    tags = "setparams=color_primaries=bt2020:color_trc=smpte2084"
    encode_frames("in.mkv", f"-vf {tags} -c:v ffv1 -pix_fmt yuv420p10le", generate_gradient())
    vabcut("in.mkv -o out.png")
    assert (
        decode_first_frame("out.png").color_primaries,
        decode_first_frame("out.png").color_trc,
    ) == (9, 16)


@pytest.mark.parametrize("output", [*OUTPUTS, "out.exr"])
def test_metadata_is_kept_without_orientation_location_or_thumbnails(vabcut, output):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x010E: "A caption", 0x8298: "© Studio".encode("latin-1")})
    exif.get_ifd(0x8769).update({0x9003: "2020:01:02 03:04:05", 0x927C: b"THUMBNAIL"})
    exif.get_ifd(0x8825)[1] = "N"
    image = Image.fromarray(generate_scene(1)[0][0])
    image.save("in.jpg", exif=exif, xmp=XMP.encode(), dpi=(300, 300))
    vabcut(f"in.jpg -o {output}")
    name = output.split()[0]
    spec = oiio.ImageBuf(name).spec()
    assert (spec.width, spec.height, spec.get("Orientation", 1)) == (64, 96, 1)
    assert (spec["Copyright"], spec["ImageDescription"]) == ("© Studio", "A caption")
    assert spec["Exif:DateTimeOriginal"] == "2020:01:02 03:04:05"
    assert (spec["IPTC:Provider"], spec["XResolution"]) == ("Agency", 300)
    assert "GPS:LatitudeRef" not in spec
    assert b"THUMBNAIL" not in Path(name).read_bytes()


def test_each_frame_keeps_its_own_metadata(vabcut):
    for number in (1, 2):
        text = PngImagePlugin.PngInfo()
        text.add_itxt("Description", f"Кадр {number}")
        Image.new("RGB", (96, 64)).save(f"in.{number}.png", pnginfo=text)
    vabcut("in.#.png -o out.#.png")
    with Image.open("out.2.png") as result:
        assert result.info["Description"] == "Кадр 2"


@pytest.mark.parametrize("output", [*OUTPUTS, "out.exr"])
def test_pixel_aspect_round_trips(vabcut, output):
    encode_frames("in.mkv", f"-vf setsar=2 {LOSSLESS}", generate_scene(1)[0])
    vabcut(f"in.mkv -o {output}")
    assert read_image(Path(output.split()[0])).metadata.pixel_aspect == 2


@pytest.mark.parametrize(
    "chunks",
    [
        {b"sRGB": b"\1"},
        {b"gAMA": struct.pack(">I", 100_000)},
        {b"cICP": bytes([12, 13, 0, 1])},
        {
            b"gAMA": struct.pack(">I", 45471),
            b"cHRM": struct.pack(">8I", 31270, 32900, 64000, 33000, 21000, 71000, 15000, 6000),
        },
    ],
)
def test_png_colour_chunks_and_code_values_are_kept(vabcut, chunks):
    info = PngImagePlugin.PngInfo()
    for chunk in chunks.items():
        info.add(*chunk)
    Image.new("RGB", (96, 64), (179, 97, 42)).save("in.png", pnginfo=info)
    vabcut(f"in.png -o out.png {OPAQUE}")
    data = Path("out.png").read_bytes()
    assert all(data.count(key) == 1 and key + value in data for key, value in chunks.items())
    assert decode_frames("out.png")[0, 0, 0].tolist() == [179, 97, 42, 255]


@pytest.mark.parametrize("output", OUTPUTS)
def test_matte_has_no_colour_tags(vabcut, output):
    Image.new("RGB", (96, 64)).save("in.png", icc_profile=create_icc_profile(*ADOBE_RGB))
    name = output.split()[0]
    vabcut(f"in.png -o {name} --matte")
    with Image.open(name) as result:
        assert (result.mode, result.info.get("icc_profile")) == ("L", None)


@pytest.mark.parametrize("output", [*OUTPUTS, "out.exr"])
def test_one_pixel_image_is_written(vabcut, output):
    Image.new("RGB", (1, 1), (255, 255, 255)).save("in.png")
    vabcut(f"in.png -o {output} {OPAQUE}")
    assert decode_frames(output.split()[0], size=(1, 1)).tolist() == [[[[255] * 4]]]


@pytest.mark.parametrize("output", [*OUTPUTS, "out.exr"])
@pytest.mark.parametrize("missing_bytes", [1, 500])
def test_failure_of_the_last_write_is_reported(vabcut, output, missing_bytes):
    resource = pytest.importorskip("resource")
    encode_frames("in.png", "-update 1", generate_scene(1)[0])
    vabcut(f"in.png -o {output} {OPAQUE}")
    path = Path(output.split()[0])
    size = path.stat().st_size
    path.unlink()
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size - missing_bytes, limits[1]))
    try:
        error = vabcut.expect_error(f"in.png -o {output} {OPAQUE}")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "could not be written: File too large" in error
    assert list_tree(".") == ["in.png"]

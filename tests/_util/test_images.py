import base64

import pytest

from cline_hooks._util.images import read_image, split_images
from tests.support import image_block

FILES = {
    "png": base64.b64decode(image_block("")["data"]),
    "jpeg": b"\xff\xd8\xff\xe0 pixels \xff\xd9",
    "gif": b"GIF89a pixels \0;",
    "webp": b"RIFF\x0c\0\0\0WEBP pixels ",
}


def block(file, encode=base64.b64encode):
    return {"type": "image", "data": encode(file).decode(), "mediaType": "image/png"}


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize("encode", [base64.b64encode, base64.encodebytes])
def test_the_bytes_decide_the_media_type(kind, encode):
    assert read_image(block(FILES[kind], encode)) == (block(FILES[kind])["data"], f"image/{kind}")


@pytest.mark.parametrize("file", FILES.values(), ids=FILES)
def test_a_file_that_is_cut_or_has_a_tail_is_no_image(file):
    assert read_image(block(file[:-3])) is None
    assert read_image(block(file + b"a tail")) is None


@pytest.mark.parametrize("change", [{"type": "text"}, {"mediaType": None}, *({"data": d} for d in ["", "é", "a b", 1])])
def test_other_blocks_are_no_images(change):
    assert read_image(image_block() | change) is None


def test_images_are_taken_out_in_order_at_any_depth():
    words, images = split_images({"first": block(FILES["gif"]), "content": ["Text", block(FILES["jpeg"])]})
    assert [image.media_type for image in images] == ["image/gif", "image/jpeg"]
    assert words["content"] == ["Text", {"type": "image", "data": "[image 2, 15 bytes]", "mediaType": "image/png"}]

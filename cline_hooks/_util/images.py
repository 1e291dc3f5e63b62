"""Images in a tool's output: blocks of the form `{"type": "image", "data": BASE64, "mediaType": ...}`."""

from __future__ import annotations

import base64
from typing import Any, NamedTuple


class Image(NamedTuple):
    """A picture in base64. Its `media_type` comes from its bytes, as servers refuse one that is mislabelled."""

    data: str
    media_type: str


def read_image(value: object) -> Image | None:
    """The image in `value`, if that is an image block whose data is a PNG, JPEG, GIF or WebP file from end to end.

    Anything else stays text, whatever it calls itself, so that it is cut and searched for secrets as text is.
    """
    match value:
        case {"type": "image", "data": str(data), "mediaType": str()}:
            data = data.replace("\n", "")
            try:
                kind = _format_of(base64.b64decode(data, validate=True))
            except ValueError:
                return None
            return Image(data, f"image/{kind}") if kind else None
    return None


def split_images(output: Any) -> tuple[Any, list[Image]]:
    """`output` with a short label in place of each image's data, and those images in order."""
    images: list[Image] = []

    def label(value: Any) -> Any:
        if isinstance(value, list):
            return [label(item) for item in value]
        if not isinstance(value, dict):
            return value
        if image := read_image(value):
            images.append(image)
            value = {**value, "data": f"[image {len(images)}, {len(image.data) * 3 // 4:,} bytes]"}
        return {key: label(item) for key, item in value.items()}

    return label(output), images


def _format_of(file: bytes) -> str | None:
    if file.startswith(b"\x89PNG\r\n\x1a\n") and file.endswith(b"IEND\xaeB`\x82"):
        return "png"
    if file.startswith(b"\xff\xd8\xff") and file.rstrip(b"\0\r\n").endswith(b"\xff\xd9"):
        return "jpeg"
    if file.startswith((b"GIF87a", b"GIF89a")) and file.endswith(b"\0;"):
        return "gif"
    if file.startswith(b"RIFF" + max(len(file) - 8, 0).to_bytes(4, "little") + b"WEBP"):
        return "webp"
    return None

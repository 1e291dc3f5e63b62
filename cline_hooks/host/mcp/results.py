"""Turns what a server's tool returns into the plainest JSON that a model can use."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterator

from mcp import types

from ...data.frozen import Json, as_text

# Providers send no other kind as an image, so its base64 would reach the model as text.
_IMAGE_TYPES = {"image/png", "image/jpeg", "image/jpg", "image/gif", "image/webp"}


def output_of(result: types.CallToolResult) -> Json:
    """The output of a successful call. It holds base64 only in image blocks, which providers send as images."""
    copies = set(_copies(result.structured_content))
    content = [
        block for block in result.content if not (isinstance(block, types.TextContent) and _is_in(block.text, copies))
    ]
    structured = _structured(result)
    if any(map(_image, content)):
        blocks = [_image(block) or _text_block(_text(block)) for block in content]
        if structured is not None:
            blocks.append(_text_block(as_text(structured)))
        return blocks if len(blocks) > 1 else blocks[0]
    text = "\n".join(map(_text, content))
    if structured is None:
        return text
    return {"text": text, "structuredContent": structured} if text.strip() else structured


def reason_of(result: types.CallToolResult) -> str:
    """Why a call failed, as text."""
    if text := "\n".join(map(_text, result.content)):
        return text
    return as_text(result.structured_content or "The tool failed, and gave no reason.")


def _text_block(text: str) -> dict[str, str]:
    return {"type": "text", "text": text}


def _binary(block: types.ContentBlock) -> tuple[str, str] | None:
    """The base64 and the media type of a block that has them."""
    match block:
        case types.ImageContent() | types.AudioContent():
            return block.data, block.mime_type
        case types.EmbeddedResource(resource=types.BlobResourceContents() as resource):
            return resource.blob, resource.mime_type or "binary"
    return None


def _image(block: types.ContentBlock) -> dict[str, str] | None:
    data, media_type = _binary(block) or ("", "")
    is_image = data and media_type.lower() in _IMAGE_TYPES
    return {"type": "image", "data": data, "mediaType": media_type.lower()} if is_image else None


def _text(block: types.ContentBlock) -> str:
    """A block's own text, or else a note of what it was."""
    match block:
        case types.TextContent():
            return block.text
        case types.ResourceLink():
            link = f"[link to the resource {block.uri}: {block.name}]"
            return f"{link} {block.description}" if block.description else link
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return f"[resource {resource.uri}]\n{resource.text}"
    data, media_type = _binary(block) or ("", "unknown")
    what = f"resource {block.resource.uri}" if isinstance(block, types.EmbeddedResource) else block.type
    return f"[{what}: {len(data.rstrip('=')) * 3 // 4:,} bytes of {media_type} data, left out]"


def _structured(result: types.CallToolResult) -> Json:
    """The structured content, in which some servers repeat the base64 of their blocks."""
    repeats = {binary[0] for block in result.content if (binary := _binary(block)) and binary[0]}
    return _without(result.structured_content, repeats) if repeats else result.structured_content


def _without(value: Json, repeats: Collection[str]) -> Json:
    if isinstance(value, dict):
        return {key: _without(item, repeats) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, repeats) for item in value]
    return "[base64 left out]" if isinstance(value, str) and value in repeats else value


def _copies(value: Json) -> Iterator[str]:
    """What a text would say that only repeats `value`.

    The Python SDK puts a plain value in `{"result": ...}`, and sends a list as one text for each item.
    """
    if value is not None:
        yield _normal(json.dumps(value))
    if isinstance(value, dict) and len(value) == 1:
        yield from _copies(*value.values())
    elif isinstance(value, list):
        for item in value:
            yield from _copies(item)


def _is_in(text: str, copies: Collection[str]) -> bool:
    return bool(copies) and (json.dumps(text) in copies or _normal(text) in copies)


def _normal(text: str) -> str:
    """JSON in one spelling, whatever its spacing and order of keys, and with 1 the same as 1.0."""
    try:
        return json.dumps(json.loads(text, parse_int=float), sort_keys=True)
    except (ValueError, RecursionError):
        return text

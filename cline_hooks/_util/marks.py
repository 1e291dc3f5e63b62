"""Byte order marks. The search worker imports this, so it needs nothing but the interpreter."""

BOM = "\ufeff"

# These read the mark as a character and write it back, so an edit keeps both the mark and the byte order.
# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
_MARKS = {BOM.encode(encoding): encoding for encoding in _ENCODINGS}


def marked_encoding(data: bytes) -> str | None:
    """The encoding other than UTF-8 that a mark at the start of `data` announces."""
    return next((encoding for mark, encoding in _MARKS.items() if data.startswith(mark)), None)


def decode(data: bytes, errors: str = "strict") -> str:
    """`data` as UTF-8, or as its mark announces, without the mark."""
    return data.decode(marked_encoding(data) or "utf-8", errors).removeprefix(BOM)


def python_source(data: bytes) -> str | bytes:
    """What to give `compile`. Python knows UTF-8's mark and `coding:` lines by itself, but no other mark."""
    return decode(data) if marked_encoding(data) else data

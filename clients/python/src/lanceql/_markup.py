"""The HTML of a blob and of a gallery, which both `Blob` and `show` use."""

import base64
import re
from collections.abc import Iterable
from html import escape
from typing import Protocol

from lanceql._errors import Error

_LARGEST_EMBEDDED = 8 << 20
_PLAYERS = {
    "image": '<img src="{source}" loading="lazy" style="max-width:{size}px;max-height:{size}px">',
    "video": '<video src="{source}" controls preload="metadata" style="max-width:{size}px"></video>',
    "audio": '<audio src="{source}" controls preload="metadata"></audio>',
}

# The first bytes of what browsers can show. SVG is left out, since it is text that a browser runs.
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n",
    "image/jpeg": rb"\xff\xd8\xff[\xc0-\xfe]",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/avif": rb"....ftypavi[fs]",
    "audio/wav": rb"RIFF....WAVE",
    "audio/flac": rb"fLaC",
    "audio/ogg": rb"OggS",
    "audio/mpeg": rb"ID3[\2-\4]|\xff[\xe2\xe3\xf2\xf3\xfa\xfb].{256}",  # the length tells a frame from a hash
    "audio/mp4": rb"....ftypM4A ",
    "video/mp4": rb"....ftyp(?!hei|mif1)",
    "video/webm": rb"\x1a\x45\xdf\xa3",
}


class Media(Protocol):
    """What it takes to show a blob."""

    url: str

    @property
    def size(self) -> int: ...

    @property
    def mime_type(self) -> str: ...

    def read(self) -> bytes: ...


def media(blob: Media, size: int, embed: bool = False) -> str:
    """An image or a player of at most `size` pixels, or else a link."""
    try:
        player = _PLAYERS.get(blob.mime_type.partition("/")[0])
        if player is None:
            label = f"{escape(blob.mime_type)}, {blob.size:,} bytes"
            return f'<a href="{escape(blob.url)}" target="_blank" rel="noopener">{label}</a>'
        source = blob.url
        if embed and blob.size <= _LARGEST_EMBEDDED:
            source = _data_uri(blob.mime_type, blob.read())
        return player.format(source=escape(source), size=size)
    except Error as error:  # one blob that cannot be read hides no other
        return f"<em>{escape(str(error))}</em>"


def content(data: bytes, size: int) -> str:
    """`media` for bytes that are at hand. They have no URL, so they go into the page."""
    mime_type = next((name for name, start in _SIGNATURES.items() if re.match(start, data, re.DOTALL)), None)
    if mime_type is None:
        return f"{len(data):,} bytes"
    if len(data) > _LARGEST_EMBEDDED:
        return f"{mime_type}, {len(data):,} bytes: too large to embed, so fetch it as a URL"
    return _PLAYERS[mime_type.partition("/")[0]].format(source=_data_uri(mime_type, data), size=size)


def _data_uri(mime_type: str, data: bytes) -> str:
    return f"data:{mime_type};base64,{base64.b64encode(data).decode()}"


def gallery(items: Iterable[tuple[str, str]], size: int) -> str:
    """Lays out pairs of media and a caption, both already HTML."""
    figures = "".join(
        f'<figure style="margin:0">{shown}<figcaption style="max-width:{size}px">{caption}</figcaption></figure>'
        for shown, caption in items
    )
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div>'

"""The HTML of a blob and of a gallery, which both `Blob` and `show` use."""

import base64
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
            source = f"data:{blob.mime_type};base64,{base64.b64encode(blob.read()).decode()}"
        return player.format(source=escape(source), size=size)
    except Error as error:  # one blob that cannot be read hides no other
        return f"<em>{escape(str(error))}</em>"


def gallery(items: Iterable[tuple[str, str]], size: int) -> str:
    """Lays out pairs of media and a caption, both already HTML."""
    figures = "".join(
        f'<figure style="margin:0">{shown}<figcaption style="max-width:{size}px">{caption}</figcaption></figure>'
        for shown, caption in items
    )
    return f'<div style="display:flex;flex-wrap:wrap;gap:12px">{figures}</div>'

"""Images, audio and video in a notebook."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any

from lanceql import _markup
from lanceql._blob import Blob
from lanceql._http import PARALLEL_REQUESTS

if TYPE_CHECKING:
    import pandas as pd

Media = Blob | bytes | Mapping[str, Any]

_LONGEST_TEXT = 200


@dataclass(frozen=True, repr=False)
class Html:
    """What `show` returns. A notebook renders it."""

    html: str

    def _repr_html_(self) -> str:
        return self.html


@dataclass(frozen=True)
class _Renderer:
    size: int
    embed: bool

    def all(self, values: Iterable[Any]) -> list[str]:
        with ThreadPoolExecutor(PARALLEL_REQUESTS) as pool:
            return list(pool.map(self.value, values))

    def value(self, value: Any) -> str:
        if isinstance(value, Blob):
            return _markup.media(value, self.size, self.embed)
        if isinstance(value, bytes):
            return _markup.content(value, self.size)
        if isinstance(value, Mapping) and value.keys() == {"bytes", "path"} and _holds_media(value["bytes"]):
            # This is how Hugging Face stores pictures and sounds.
            return self.value(value["bytes"]) + (f"<div>{self.value(value['path'])}</div>" if value["path"] else "")
        if isinstance(value, Mapping) and _holds_media(value):
            return "".join(f"<div>{escape(str(key))}: {self.value(item)}</div>" for key, item in value.items())
        if _holds_media(value):
            return " ".join(map(self.value, value))
        text = str(value)
        return escape(text if len(text) <= _LONGEST_TEXT else text[:_LONGEST_TEXT] + "…")

    def gallery(self, blobs: Sequence[Any], captions: Iterable[object] | None) -> str:
        labels = [] if captions is None else [self.value(str(caption)) for caption in islice(captions, len(blobs))]
        labels += [""] * (len(blobs) - len(labels))
        return _markup.gallery(zip(self.all(blobs), labels, strict=True), self.size)

    def table(self, frame: "pd.DataFrame") -> str:
        cells = iter(self.all(cell for row in frame.itertuples(index=False, name=None) for cell in row))
        head = "".join(f"<th>{escape(str(name))}</th>" for name in frame.columns)
        rows = ("".join(f"<td>{next(cells)}</td>" for _ in frame.columns) for _ in range(len(frame)))
        return (
            f"<table><thead><tr>{head}</tr></thead><tbody>{''.join(f'<tr>{row}</tr>' for row in rows)}</tbody></table>"
        )


def _holds_media(value: Any) -> bool:
    if isinstance(value, Mapping):
        value = list(value.values())
    # pandas keeps a list in a numpy array.
    is_list = isinstance(value, list | tuple) or str(getattr(value, "dtype", "")) == "object"
    return isinstance(value, Blob | bytes) or (is_list and any(map(_holds_media, value)))


def show(
    media: "Media | Iterable[Media | None] | pd.DataFrame",
    captions: Iterable[object] | None = None,
    *,
    size: int = 240,
    limit: int = 50,
    embed: bool = False,
) -> Html:
    """Shows a blob, a gallery of blobs, or a data frame with media in its cells: the first `limit` of them.

    The browser loads each from its URL. With `embed`, those up to 8 MiB go into the notebook itself, so that
    they outlive their URLs and show where the browser cannot reach the server. Bytes always go in.
    """
    renderer = _Renderer(int(size), embed)
    source: Any = [media] if isinstance(media, Blob | bytes | Mapping) else media
    if hasattr(source, "itertuples"):
        html, more = renderer.table(source.head(limit)), len(source) > limit
    elif hasattr(source, "to_pylist"):
        raise TypeError("show takes blobs or a data frame: use Table.to_pandas in place of to_arrow")
    else:
        blobs = list(islice(source, limit + 1))
        html, more = renderer.gallery(blobs[:limit], captions), len(blobs) > limit
    return Html(html + (f"<p>The first {limit} are shown.</p>" if more else ""))

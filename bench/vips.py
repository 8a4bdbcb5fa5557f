"""libvips in-process, on files that are already in memory."""

import functools
from pathlib import Path

import lance
import pyvips
import worker
from answers import likeness
from workloads import RENDERINGS

pyvips.cache_set_max(0)


@functools.cache
def open_pictures(location: str) -> list[bytes]:
    dataset = lance.dataset(Path(location))
    return [data for _, data in dataset.read_blobs("image", indices=list(range(dataset.count_rows()))) if data]


def render(extension: str, pictures: list[bytes], offset: int) -> bytes:
    width, quality = RENDERINGS[extension]
    small = pyvips.Image.thumbnail_buffer(pictures[offset], width)
    return bytes(small.write_to_buffer(f".{extension}", Q=quality, keep="none"))


if __name__ == "__main__":
    worker.serve(open_pictures, {name: (functools.partial(render, name), likeness) for name in RENDERINGS})

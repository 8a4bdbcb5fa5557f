import hashlib
import io
import multiprocessing
import random
import shutil
from html.parser import HTMLParser

import av
import lance
import lanceql
import numpy as np
import pyarrow as pa
import pytest
from conftest import TESTDATA
from PIL import Image

PATTERN = bytes(i % 251 for i in range(70_000))


def digest(payload):
    return None if payload is None else hashlib.sha256(payload).hexdigest()


@pytest.fixture
def pattern(fixtures):
    return fixtures.table("blobs_v2").take_blobs("blob", offsets=[10])[0]


@pytest.mark.parametrize(
    ("name", "column"), [("blobs_v2", "blob"), ("blobs_legacy_20", "blob"), ("png_binary", "image")]
)
def test_every_way_to_read_gives_the_bytes(fixtures, name, column):
    table = fixtures.table(name)
    want, offsets = table.to_arrow(["sha256"])["sha256"].to_pylist(), range(table.row_count)
    blobs = table.take_blobs(column, offsets=offsets)
    assert [digest(blob and blob.read()) for blob in blobs] == want
    assert [digest(blob and blob.open().read()) for blob in blobs] == want
    assert [digest(blob and lanceql.Blob(blob.url).open().read()) for blob in blobs] == want
    assert [digest(payload) for payload in table.read_blobs(column, offsets=offsets)] == want


def test_keys_keep_their_order_across_requests(serve):
    table = lanceql.connect(serve(TESTDATA / "tables", "--max-take-keys", "3")).table("blobs_many")
    rows = table.to_arrow(["sha256"])
    offsets = [119, 3, 60, 3, 0, 61, 59]
    want = rows["sha256"].take(offsets).to_pylist()
    addresses = rows["_rowid"].take(offsets)
    for keys in ({"offsets": np.array(offsets)}, {"row_ids": addresses}, {"addresses": map(str, addresses)}):
        assert [digest(blob.read()) for blob in table.take_blobs("image", **keys)] == want
    assert table.take_blobs("image", row_ids=[2**64 - 1, 60]) == [None, None]
    assert table.take_blobs("image", offsets=[]) == []


def test_bad_keys(fixtures):
    table = fixtures.table("blobs_v2")
    for keys in ({}, {"offsets": [0], "row_ids": [0]}, {"row_ids": "12"}):
        with pytest.raises(ValueError, match="exactly one"):
            table.take_blobs("blob", **keys)
    with pytest.raises(TypeError):
        table.take_blobs("blob", row_ids=[1.0])


def test_blob_lists(fixtures):
    rows = fixtures.table("blobs_nested").take_blob_lists("gallery", offsets=[2, 1, 0, 9])
    assert [row and [blob and blob.size for blob in row] for row in rows] == [[], None, [208, None, 0], None]


def test_a_forbidden_blob_is_an_error_that_spoils_no_frame(fixtures):
    table = fixtures.table("blobs_external")
    with pytest.raises(lanceql.Error, match="FORBIDDEN"):
        table.take_blobs("blob", offsets=[2, 4])
    allowed, forbidden = table.to_pandas()["blob"][[2, 4]]
    assert len(allowed.read()) == 208
    with pytest.raises(lanceql.Error) as raised:
        forbidden.read()
    assert raised.value.code == "FORBIDDEN"
    assert "FORBIDDEN" in lanceql.show([allowed, forbidden]).html


@pytest.mark.parametrize("seed", range(5))
def test_a_file_behaves_as_a_local_one(pattern, seed):
    rng, remote, local = random.Random(seed), pattern.open(), io.BytesIO(PATTERN)
    for _ in range(200):
        target = rng.choice([rng.randrange(72_000), max(local.tell() - 5, 0), local.tell()])
        whence, origin = rng.choice([(io.SEEK_SET, 0), (io.SEEK_CUR, local.tell()), (io.SEEK_END, len(PATTERN))])
        assert remote.seek(target - origin, whence) == local.seek(target)
        size = rng.choice([0, 1, 100, 9000, 40_000, -1])
        assert remote.read(size) == local.read(size)
        assert remote.readline() == local.readline()
        assert remote.tell() == local.tell()


def test_pillow_and_pyav_fetch_only_what_they_need(demo, fixtures):
    with demo.table("videos").take_blobs("video", offsets=[3])[0].open() as file, av.open(file) as video:
        video.seek(4 * av.time_base)
        assert next(video.decode(video=0)).time == pytest.approx(4, abs=0.2)
        assert 0 < file.bytes_fetched < file.size / 3
    file = fixtures.table("blobs_v2").take_blobs("blob", offsets=[9])[0].open()
    assert file.bytes_fetched == 0
    assert Image.open(file).convert("RGB").size == (640, 480)


def test_blobs_work_in_other_processes(pattern):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        assert pool.map(lanceql.Blob.read, [pattern]) == [PATTERN]


def test_a_failed_save_leaves_the_old_file(pattern, tmp_path):
    path = tmp_path / "saved.bin"
    pattern.save(path)
    with pytest.raises(lanceql.Error, match="FORBIDDEN"):
        lanceql.Blob(pattern.url.replace("/blobs/", "/blobs/A")).save(path)
    assert (list(tmp_path.iterdir()), path.read_bytes()) == ([path], PATTERN)


def test_a_cleaned_up_version_is_gone(serve, tmp_path):
    shutil.copytree(TESTDATA / "tables/lifecycle_before.lance", tmp_path / "t.lance")
    (blob,) = lanceql.connect(serve(tmp_path)).table("t").take_blobs("blob", offsets=[0])
    shutil.rmtree(tmp_path / "t.lance")
    shutil.copytree(TESTDATA / "tables/lifecycle_cleaned.lance", tmp_path / "t.lance")
    with pytest.raises(lanceql.Error) as raised:
        blob.open().read(1)
    assert raised.value.code == "GONE"


def elements(shown):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(shown._repr_html_())
    return found


def test_each_kind_of_media_gets_its_element(fixtures):
    blobs = fixtures.table("blobs_v2").take_blobs("blob", offsets=[0, 3, 7, 8, 1])
    links = [
        (tag, at.get("src") or at["href"]) for tag, at in elements(lanceql.show(blobs)) if "src" in at or tag == "a"
    ]
    assert links == list(zip(["img", "video", "audio", "a"], [blob.url for blob in blobs[:4]], strict=True))
    assert "img" in dict(elements(blobs[0]))
    assert dict(elements(lanceql.show(blobs[0], embed=True)))["img"]["src"].startswith("data:image/png;base64,iVBOR")
    assert "video" not in dict(elements(lanceql.show(blobs, limit=1)))


def test_names_cells_and_captions_stay_text(fixtures):
    frame = fixtures.table("markup").to_pandas()
    for shown in (lanceql.show(frame), lanceql.show(frame["blob"], frame['a "b" & c'])):
        found = elements(shown)
        assert "script" not in dict(found)
        assert [at["src"] for tag, at in found if tag == "img"] == [frame["blob"][0].url]
    with pytest.raises(ValueError, match="not an http"):
        lanceql.Blob("javascript:alert(1)")


def test_ordinary_binary_is_shown_as_media(fixtures, serve, tmp_path):
    png, video, audio, other = fixtures.table("blobs_v2").read_blobs("blob", offsets=[0, 3, 7, 8])
    rows = {
        "plain": [png, video, audio, other],
        "hugging_face": [{"bytes": png, "path": "<script>"}, {"bytes": None, "path": "b.png"}, None, None],
        "list": [[png, None], [], None, None],
    }
    lance.write_dataset(pa.table(rows), tmp_path / "t.lance")
    table = lanceql.connect(serve(tmp_path)).table("t")
    for binary, source in (("bytes", "data:"), ("urls", "http://")):
        shown = lanceql.show(table.to_pandas(binary=binary))
        assert [tag for tag, at in elements(shown) if at.get("src", "").startswith(source)] == ["img"] * 3 + [
            "video",
            "audio",
        ]
        assert "script" not in dict(elements(shown))
        assert f"{len(other):,} bytes" in shown.html
    assert "img" in dict(elements(lanceql.show(png)))

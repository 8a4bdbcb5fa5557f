"""Seeded prose, embeddings and photographs, with the statistics that make real ones hard or easy to work on."""

import functools
import io
import itertools

import numpy as np
import numpy.typing as npt
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image

STOP_WORDS = "the of and a to in is that it for was on with as by at this are be or".split()  # noqa: SIM905
ONSETS = "b br c ch cl d dr f fl g gr h j k l m n p pl r s sh st t tr v w".split()  # noqa: SIM905
VOWELS = "a e i o u ea oo ai".split()  # noqa: SIM905
CODAS = "ck d ft g l m mp n nd nt p r rk rn sk t".split()  # noqa: SIM905
ENDINGS = {"": 0.5, "s": 0.2, "ed": 0.12, "ing": 0.12, "ly": 0.03, "ness": 0.03}
STEMS = 30_000

EMBEDDING_DIMENSION = 256
LATENT_DIMENSION = 32
CLUSTER_SPREAD = 1.5
NOISE = 0.1


@functools.cache
def stems() -> list[str]:
    """Pronounceable words of two syllables, commonest first."""
    parts = (ONSETS, VOWELS, ONSETS, VOWELS, CODAS)
    shape = [len(part) for part in parts]
    chosen = np.random.default_rng(0).choice(np.prod(shape), STEMS, replace=False)
    letters = zip(*np.unravel_index(chosen, shape), strict=True)
    return ["".join(part[i] for part, i in zip(parts, word, strict=True)) for word in letters]


@functools.cache
def vocabulary() -> tuple[pa.Array, npt.NDArray[np.float64]]:
    """Every word, and its cumulative share of a text. By Zipf's law, the nth stem has a share of 1/n."""
    shares = 1 / np.arange(1, len(STOP_WORDS) + STEMS + 1)
    inflected = np.outer(shares[len(STOP_WORDS) :], list(ENDINGS.values())).ravel()
    cumulative = np.cumsum(np.concatenate([shares[: len(STOP_WORDS)], inflected]))
    words = STOP_WORDS + [stem + ending for stem, ending in itertools.product(stems(), ENDINGS)]
    return pa.array(words), cumulative / cumulative[-1]


def prose(random: np.random.Generator, count: int, mean_words: int) -> pa.Array:
    """Texts of half to one and a half times `mean_words`."""
    words, cumulative = vocabulary()
    lengths = random.integers(mean_words // 2, mean_words * 3 // 2 + 1, count)
    offsets = np.concatenate([[0], np.cumsum(lengths)]).astype(np.int32)
    drawn = words.take(np.searchsorted(cumulative, random.random(offsets[-1])))
    return pc.binary_join(pa.ListArray.from_arrays(offsets, drawn), " ")


@functools.cache
def embedding_model(clusters: int) -> tuple[npt.NDArray[np.float32], npt.NDArray[np.float32]]:
    random = np.random.default_rng(0)
    centres = CLUSTER_SPREAD * random.standard_normal((clusters, LATENT_DIMENSION), dtype=np.float32)
    projection = random.standard_normal((LATENT_DIMENSION, EMBEDDING_DIMENSION), dtype=np.float32)
    return centres, projection / np.float32(LATENT_DIMENSION**0.5)


def embeddings(random: np.random.Generator, count: int, clusters: int) -> npt.NDArray[np.float32]:
    """Overlapping clusters in a space of few dimensions, projected into one of many, with some noise."""
    centres, projection = embedding_model(clusters)
    latent = centres[random.integers(clusters, size=count)]
    latent += random.standard_normal(latent.shape, dtype=np.float32)
    noise = random.random((count, EMBEDDING_DIMENSION), dtype=np.float32) - np.float32(0.5)
    return np.asarray(latent @ projection + NOISE * noise, np.float32)


def photograph(random: np.random.Generator) -> bytes:
    """A JPEG of 12 megapixels and about 3.5 MB, as a phone's is: patches of colour, two sizes of texture, and grain."""
    width, height = 4000, 3000

    def layer(step: int, channels: int, spread: int) -> npt.NDArray[np.uint8]:
        noise = random.integers(128 - spread, 128 + spread, (height // step, width // step, channels), dtype=np.uint8)
        smooth = Image.fromarray(noise.squeeze()).resize((width, height), Image.Resampling.BILINEAR)
        return np.asarray(smooth).reshape(height, width, channels)

    # Each layer lies about 128, and the sum wraps round.
    pixels = layer(500, 3, 70) + layer(4, 3, 12) + (layer(20, 1, 20) + layer(1, 1, 9) + np.uint8(128))
    encoded = io.BytesIO()
    Image.fromarray(pixels).save(encoded, "JPEG", quality=90)
    return encoded.getvalue()

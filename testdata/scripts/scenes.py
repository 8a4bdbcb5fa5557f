"""Paints the demo's pictures. A scene is a function of a seed, a palette and a time, so it can also be filmed."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from media import Pixels
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw

Field = NDArray[np.floating[Any]]

# Each runs from dark to light.
PALETTES = {
    "sunset": "#1f0f3a #6a1b6d #d1456b #ff9455 #ffe3a3",
    "midnight blue": "#040819 #11245a #2d5aa8 #7fb2e5 #eef6ff",
    "forest green": "#06201b #14503f #3f8f5f #a6cf7a #f6f5c8",
    "turquoise": "#04263b #085f7d #14a3ad #7fe0cf #fff6dc",
    "desert gold": "#2f1410 #86391d #d17a2f #f2bc62 #fff2cf",
    "pastel pink": "#37306b #7a62b8 #e487bd #ffc0c5 #fff4e8",
    "crimson": "#1a070d #620f24 #c22a35 #f57e5b #ffe6d0",
    "slate grey": "#12161d #36434f #6f8492 #bcc8cc #fbf7ee",
}


class Canvas:
    """Pixels to paint by formula or by shape. Coordinates are in picture heights, from the top left."""

    def __init__(self, seed: int, palette: str, width: int, height: int, time: float = 0) -> None:
        self.rng = np.random.default_rng(seed)
        self.time = time  # from 0 to 1 over a clip
        self.scale, self.right = height, width / height
        self.y, self.x = np.mgrid[:height, :width].astype(np.float32) / height
        self.stops = np.array([ImageColor.getrgb(colour) for colour in PALETTES[palette].split()], np.float32)
        self.pixels: Field = np.zeros((height, width, 3), np.float32)

    def tone(self, level: Any) -> Field:
        """The palette's colour at each level, from 0 (dark) to 1 (light)."""
        places = np.linspace(0, 1, len(self.stops))
        return np.stack([np.interp(level, places, self.stops[:, channel]) for channel in range(3)], -1)

    def paint(self, level: Any, cover: Any = 1.0) -> None:
        self.pixels += (self.tone(level) - self.pixels) * np.clip(cover, 0, 1)[..., None]

    def fill(self, level: Any, depth: Field) -> None:
        """Paints where depth is positive, with an edge one pixel soft."""
        self.paint(level, depth * self.scale + 0.5)

    def polygons(self, level: Any, shapes: Sequence[Sequence[tuple[float, float]]]) -> None:
        oversample = 3
        mask = Image.new("L", (self.x.shape[1] * oversample, self.scale * oversample))
        for points in shapes:
            scaled = [(x * self.scale * oversample, y * self.scale * oversample) for x, y in points]
            ImageDraw.Draw(mask).polygon(scaled, 255)
        self.paint(level, np.asarray(mask.reduce(oversample)) / 255)

    def distance(self, x: float, y: float) -> Field:
        return np.asarray(np.hypot(self.x - x, self.y - y))

    def ridge(self, roughness: float, drift: float = 0) -> Field:
        """A jagged height for each column of pixels, within about ±1."""
        along = self.x[0] + 2 + drift
        octaves = [np.interp(along * 2.5 * 2**i, np.arange(400), self.rng.uniform(-1, 1, 400)) for i in range(5)]
        return np.asarray(sum(octave * roughness**i for i, octave in enumerate(octaves)))

    def stars(self, count: int) -> None:
        glints = np.zeros_like(self.x)
        glints.flat[self.rng.integers(0, glints.size, count)] = self.rng.uniform(0.3, 1, count)
        self.paint(1, glints)

    def sky(self, horizon: float) -> str:
        """Paints a sky with its sun or moon, and says which."""
        night = self.rng.random() < 0.35
        self.paint((0.03 if night else 0.4) + self.y / horizon * 0.5)
        self.stars(140 if night else 0)
        away = self.distance(self.rng.uniform(0.2, 0.8) * self.right, horizon * self.rng.uniform(0.3, 0.6))
        self.paint(1, np.exp(-away * 6) * 0.7)
        self.fill(1, self.rng.uniform(0.05, 0.1) - away)
        return "under a full moon" if night else "in the low sun"

    def reflect(self, shore: float) -> None:
        """Turns everything below the shore into rippling water."""
        depth = np.maximum(self.y - shore, 0)
        ripple = np.sin(26 * np.log(depth + 0.02) - self.time * 12 * math.pi) * depth * 0.04
        rows = np.clip((shore - depth * 1.7) * self.scale - 1, 0, None).astype(int)
        columns = np.clip((self.x + ripple) * self.scale, 0, self.x.shape[1] - 1).astype(int)
        self.pixels = np.where(depth[..., None] > 0, self.pixels[rows, columns] * 0.8, self.pixels)

    def finish(self) -> Pixels:
        return np.clip(self.pixels, 0, 255).astype(np.uint8)


def box(x: float, y: float, width: float, height: float) -> list[tuple[float, float]]:
    return [(x, y), (x + width, y), (x + width, y + height), (x, y + height)]


def mountains(c: Canvas) -> str:
    lake = c.rng.random() < 0.5
    light, ranges, foot = c.sky(0.55), int(c.rng.integers(3, 6)), 0.66 if lake else 0.85
    for near in np.linspace(0, 1, ranges):
        crest = 0.45 + (foot - 0.45) * near + c.ridge(0.48, c.time * (0.1 + near * 0.7)) * (0.13 - 0.07 * near)
        c.fill(0.52 - 0.5 * near + np.clip(c.y - crest, 0, 0.3) * 0.7, c.y - crest)
    if lake:
        c.reflect(0.72)
    return f"{ranges} mountain ridges {'mirrored in a lake ' if lake else ''}{light}"


def forest(c: Canvas) -> str:
    light = c.sky(0.7)
    for near in np.linspace(0, 1, 4):
        ground, trees = 0.62 + near * 0.33, []
        for x in c.rng.uniform(-0.1, c.right + 0.1, int(30 - 24 * near)):
            tall = c.rng.uniform(0.12, 0.22) * (1 + near * 1.7)
            for tier in np.linspace(0, 0.62, 6):
                top, half = ground - tall * (1 - tier), tall * (0.07 + tier * 0.24)
                trees.append(
                    [(x, top), (x + half, top + tall * (0.2 + tier / 3)), (x - half, top + tall * (0.2 + tier / 3))]
                )
        c.polygons(0.55 - near * 0.55 + np.clip(c.y - ground + 0.1, 0, 1) * 0.6, [*trees, box(0, ground, c.right, 1)])
    return f"a misty pine forest {light}"


def city(c: Canvas) -> str:
    light = c.sky(0.7)
    for level, tallest in ((0.42, 0.5), (0.24, 0.42), (0.05, 0.3)):
        towers, windows, x = [], [], -0.03
        while x < c.right:
            wide, tall = c.rng.uniform(0.06, 0.13), c.rng.uniform(0.25, 1) * tallest
            towers += [box(x, 0.76 - tall, wide, tall), box(x + wide / 2, 0.76 - tall * 1.15, 0.004, tall)]
            for across in np.arange(0.012, wide - 0.014, 0.02):
                lit = [up for up in np.arange(0.03, tall - 0.01, 0.03) if c.rng.random() < 0.35]
                windows += [box(x + float(across), 0.76 - float(up), 0.007, 0.012) for up in lit]
            x += wide + c.rng.uniform(0, 0.03)
        c.polygons(level, towers)
        c.polygons(1.05 - level, windows)
    c.reflect(0.76)
    return f"a city skyline by the river {light}"


def sea(c: Canvas) -> str:
    light, boats = c.sky(0.6), int(c.rng.integers(1, 4))
    for wave in range(6):
        level, phase = 0.6 + wave * 0.07, c.rng.uniform(0, 6) + c.time * 4 * math.pi
        if 1 <= wave <= boats:
            x, size = (wave - c.rng.uniform(0.35, 0.65)) / boats * c.right, 0.17 + 0.06 * wave
            y = level - 0.035 + 0.008 * math.sin(phase)
            sails = [[(0, -1), (0, -0.08), (-0.45, -0.08)], [(0.04, -0.85), (0.36, -0.08), (0.04, -0.08)]]
            for tone, shapes in ((1, sails), (0, [[(-0.5, -0.03), (0.48, -0.03), (0.3, 0.2), (-0.4, 0.2)]])):
                c.polygons(tone, [[(x + dx * size, y + dy * size) for dx, dy in shape] for shape in shapes])
        below = c.y - level - np.sin(c.x * (30 - wave * 4) + phase) * 0.004 * wave
        c.fill(0.55 - wave * 0.08 - np.clip(below, 0, 0.1), below)
    return f"{('a sailing boat', 'two sailing boats', 'three sailing boats')[boats - 1]} at sea {light}"


def planet(c: Canvas) -> str:
    c.paint(0.16 * np.exp(-2 * c.distance(c.rng.uniform(0, c.right), c.rng.random())))
    c.stars(220)
    radius, tilt, ringed = c.rng.uniform(0.22, 0.3) * min(c.right, 1.1), c.rng.uniform(-0.6, 0.6), c.rng.random() < 0.6
    dx, dy = (c.x - c.right / 2) / radius, (c.y - 0.5) / radius
    u, v = dx * math.cos(tilt) + dy * math.sin(tilt), dy * math.cos(tilt) - dx * math.sin(tilt)
    away = np.hypot(u, v)
    z = np.sqrt(np.clip(1 - away**2, 0, 1))
    latitude = v - 0.25 * z + 0.03 * np.sin(7 * (np.arctan2(u, z) + c.time * 2 * math.pi) + v * 9)
    bands = sum(np.sin(latitude * c.rng.uniform(4, 26) + c.rng.uniform(0, 6)) for _ in range(4)) / 14
    c.paint(0.6, np.exp(-np.abs(away - 1) * 7) * 0.35)
    c.fill((0.78 + bands) * np.clip(0.2 + 0.65 * z - 0.45 * dx - 0.25 * dy, 0, 1), (1 - away) * radius)
    if ringed:
        orbit = np.hypot(u, v * 3.6)
        ring = np.clip((0.33 - np.abs(orbit - 1.65)) * 25, 0, 1) * (0.7 + 0.2 * np.sin(orbit * 30))
        c.paint(0.85, ring * np.where(v > 0, 1, np.clip((away - 1) * 60, 0, 1)))
    return f"a {'ringed' if ringed else 'banded'} planet among the stars"


def fractal(c: Canvas) -> str:
    # Constants just outside the Mandelbrot set's main body give the most intricate Julia sets.
    turn = np.exp(1j * (c.rng.uniform(0.7, 2.9) + 0.25 * math.sin(c.time * 2 * math.pi)))
    constant = complex(turn * 0.515 - turn**2 * 0.262)
    z = ((c.x - c.right / 2) + 1j * (c.y - 0.5)).astype(np.complex64) * c.rng.uniform(1.3, 2.3)
    lingering = np.zeros_like(c.x)
    for _ in range(70):
        size = np.abs(z)
        lingering += np.exp(-size)
        z = np.where(size < 20, z * z + constant, z)
    c.paint(1 - np.abs(1 - np.sqrt(lingering / 14)))
    return "a Julia set fractal with curling spirals"


def flower(c: Canvas) -> str:
    petals, x = int(c.rng.integers(5, 14)), c.right * c.rng.uniform(0.42, 0.58)
    away, angle = c.distance(x, 0.5), np.arctan2(c.y - 0.5, c.x - x)
    c.paint(c.rng.choice([0.25, 1.1]) - away * 0.3)
    for layer in range(4):
        lobe = np.abs(np.cos((angle + c.time * math.pi * (-1) ** layer / 2) * petals / 2 + layer * math.pi / 2))
        edge = (0.45 - layer * 0.085) * min(c.right, 1) * (0.55 + 0.45 * lobe**0.7)
        c.paint(0, np.clip(1 - (away - edge) * 45, 0, 1) * 0.3)
        c.fill(0.15 + layer * 0.09 + 0.55 * (away / edge) ** 2 * lobe**0.3, edge - away)
    c.fill(0.1, 0.075 - away)
    golden_angle = math.pi * (3 - math.sqrt(5))
    seeds = [0.0085 * math.sqrt(i) * np.exp(1j * i * golden_angle) for i in range(64)]
    c.polygons(0.9, [box(x + seed.real - 0.003, 0.497 + seed.imag, 0.006, 0.006) for seed in seeds])
    return f"a flower with {petals} petals in each ring"


def balloons(c: Canvas) -> str:
    light, count = c.sky(0.95), int(c.rng.integers(2, 6))
    for level, height in ((0.45, 0.82), (0.2, 0.92)):
        c.fill(level, c.y - height - c.ridge(0.35) * 0.05)
    for radius, slot in zip(np.linspace(0.05, 0.15, count), c.rng.permutation(count), strict=True):
        x, y = (slot + 0.7) / (count + 0.4) * c.right, c.rng.uniform(0.2, 0.58) - c.time * radius
        v = (c.y - y) / radius
        half = np.where(v < 0.6, np.sqrt(np.clip(1 - v**2, 1e-6, 1)), np.maximum(1.25 - 0.75 * v, 1e-3))
        u = np.clip((c.x - x) / radius / half, -1, 1)
        stripes = np.clip(np.cos(np.arcsin(u) * 8) * 3, -1, 1) * 0.25 + c.rng.uniform(0.45, 0.7) - 0.15 * u
        c.fill(stripes, np.minimum(half * radius - np.abs(c.x - x), (1.2 - np.abs(v - 0.2)) * radius))
        ropes = [box(x + side * radius, y + 1.38 * radius, 0.002, radius / 4) for side in (-0.13, 0.1)]
        c.polygons(0.03, [*ropes, box(x - 0.14 * radius, y + 1.58 * radius, 0.28 * radius, 0.2 * radius)])
    return f"{count} striped hot-air balloons over the hills {light}"


def tiles(c: Canvas) -> str:
    rows = int(c.rng.choice([3, 4, 6]))
    cell = (c.y * rows).astype(int), (c.x * rows).astype(int)
    ground, step, corner_x, corner_y, disc = (c.rng.integers(0, n, (8, 16))[cell] for n in (5, 4, 2, 2, 4))
    u, v = c.x * rows % 1, c.y * rows % 1
    inside = np.where(disc == 0, 0.4 - np.hypot(u - 0.5, v - 0.5), 1 - np.hypot(u - corner_x, v - corner_y))
    c.paint(ground / 4)
    c.fill((ground + step + 1) % 5 / 4, inside / rows)
    return f"a geometric pattern of arcs and discs in {rows} rows of tiles"


def mosaic(c: Canvas) -> str:
    panes = int(c.rng.integers(25, 60))
    distances = np.stack([c.distance(c.rng.uniform(0, c.right), c.rng.random()) for _ in range(panes)], -1)
    nearest = np.partition(distances, 1, -1)
    glow = 0.25 - c.distance(c.right / 2, 0.5) * 0.45
    c.paint(c.rng.uniform(0.35, 0.95, panes)[distances.argmin(-1)] + glow - nearest[..., 0])
    c.fill(0, 0.009 - nearest[..., 1] + nearest[..., 0])
    return f"a stained glass window of {panes} panes"


SCENES: dict[str, Callable[[Canvas], str]] = {
    scene.__name__: scene for scene in (mountains, planet, flower, city, balloons, fractal, sea, tiles, forest, mosaic)
}


def paint(scene: str, palette: str, seed: int, size: tuple[int, int], time: float = 0) -> tuple[Pixels, str]:
    """A picture and its caption."""
    canvas = Canvas(seed, palette, *size, time)
    subject = SCENES[scene](canvas)
    return canvas.finish(), f"{subject[0].upper()}{subject[1:]}, in {palette}"

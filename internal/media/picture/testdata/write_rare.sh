#!/usr/bin/env bash
# Writes the pictures that only ffmpeg decodes, from those of write_pictures.py. It needs heif-enc, avifenc, cjxl and ImageMagick.
# Those named `tiles` are twice the size, since a tile has at least 64 pixels a side.
set -euo pipefail
cd "$(dirname "$0")"
scratch=$(mktemp -d)
trap 'rm -r "$scratch"' EXIT

heif-enc -q 80 -o plain.heic plain.png
heif-enc -q 80 -o alpha.heic alpha.png
avifenc --yuv 420 --range limited --cicp 1/13/1 plain.png plain.avif
avifenc --depth 10 alpha.png alpha.avif
convert plain.png -rotate 90 "$scratch/right.png"
avifenc --irot 1 "$scratch/right.png" turned.avif
convert plain.png -flop -rotate 90 "$scratch/mirrored.png"
avifenc --irot 1 --imir 1 "$scratch/mirrored.png" mirrored.avif
convert plain.png -bordercolor white -border 40x0 "$scratch/framed.png"
avifenc --crop 40,0,96,64 "$scratch/framed.png" cropped.avif
convert alpha.png -scale 200% "$scratch/large.png"
avifenc --grid 3x2 "$scratch/large.png" tiles-alpha.avif
cjxl alpha.png alpha.jxl
cjxl turned-6.jpg turned-6.jxl
convert plain.png -type Palette -compress RLE BMP3:run-length.bmp
convert plain.png -type TrueColor -depth 8 -compress LZMA lzma.tiff

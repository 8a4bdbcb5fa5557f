#!/usr/bin/env bash
# Writes the smallest file of each container, for FuzzDescribe to start from.
set -euo pipefail
cd "$(dirname "$0")/seeds"

ffmpeg -nostdin -y -v error -f lavfi -i color=d=0.2:s=16x16:r=10 -f lavfi -i anullsrc=d=0.05:r=8000:cl=mono \
  -c:v mpeg4 plain.mp4 -c:v mpeg4 -g 1 -movflags frag_keyframe+empty_moov fragments.mp4 -c:v libvpx -c:a libopus plain.webm \
  -an plain.avi -an plain.ogv plain.opus -rf64 always plain.wav -vn plain.aiff -vn -metadata_header_padding 0 plain.flac -vn plain.mp3

#!/usr/bin/env bash
# The sample as ProRes 4444, through raw frames: ./pipe-raw.sh OUT.mov
set -euo pipefail
ffmpeg -v error -i "$(dirname "$0")/sample.mp4" -fps_mode passthrough -f rawvideo -pix_fmt rgb24 - |
  vabfilter --size 640x360 --method temporal |
  ffmpeg -v error -f rawvideo -pix_fmt rgba -s 640x360 -r 24 -i - \
    -vf scale=out_color_matrix=bt709,setparams=colorspace=bt709 \
    -c:v prores_ks -profile:v 4444 -qscale:v 2 "file:$1"

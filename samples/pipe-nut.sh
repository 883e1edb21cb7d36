#!/usr/bin/env bash
# The sample as lossless FFV1, through NUT, which needs no size or rate: ./pipe-nut.sh OUT.mkv
set -euo pipefail
ffmpeg -v error -i "$(dirname "$0")/sample.mp4" -fps_mode passthrough \
    -c:v libx264 -qp 0 -preset ultrafast -c:a pcm_s24le -f nut - |
  vabfilter --method temporal |
  ffmpeg -v error -i - -fps_mode passthrough -c:v ffv1 -c:a copy "file:$1"

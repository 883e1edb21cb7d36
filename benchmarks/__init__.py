"""Quality, speed and memory, each measured beside a peer. Run as `python -m benchmarks.NAME`."""

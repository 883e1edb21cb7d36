"""Per-frame analysis that no prompt affects: proxies, shots, optical flow and camera motion."""

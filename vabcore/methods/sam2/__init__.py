"""SAM 2.1 on keyframes, prompted by motion."""

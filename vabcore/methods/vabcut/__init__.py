"""Poullot and Satoh (2014): GrabCut with motion as a fourth channel."""

"""Encoding arrays as movies, image sequences and stills."""

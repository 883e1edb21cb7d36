"""Trains the matting network on synthetic composites."""

"""Timing, colour, pixel formats, output formats, path patterns and pipe framing."""

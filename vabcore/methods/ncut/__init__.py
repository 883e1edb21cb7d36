"""Chandran et al.: the normalized cut of a graph of regions."""

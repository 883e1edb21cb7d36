"""The model-free default: motion pooled along the optical flow, and colour over the shot."""

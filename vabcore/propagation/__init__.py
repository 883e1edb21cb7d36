"""Carries objects and prompts through a shot, by optical flow or by SAM 2's memory."""

"""Whisper, in a process of its own: `python -m app.speech MODEL`. Only it needs the extra."""

LONGEST_CLIP_SECONDS = 30  # All that Whisper takes at once.
LARGEST_CLIP = 2 * 1024 * 1024

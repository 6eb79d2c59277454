"""Crowd studies: set tasks for paid workers, who come through one link."""

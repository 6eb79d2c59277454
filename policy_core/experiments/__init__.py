"""Named environments, learning runs and their measures."""

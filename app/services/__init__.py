"""What the service does, with no web framework."""

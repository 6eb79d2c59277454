"""Text to scored acts, and acts to text."""

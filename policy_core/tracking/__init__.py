"""What the system believes, and what it can do about it."""

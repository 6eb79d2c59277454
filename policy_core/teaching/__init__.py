"""How a teacher teaches, and when the student asks."""

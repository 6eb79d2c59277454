"""Learners: the only code that uses torch."""

"""Policies that choose an action, in NumPy."""

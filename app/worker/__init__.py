"""Stored episodes in, policy versions out."""

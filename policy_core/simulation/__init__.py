"""Simulated users and teachers."""

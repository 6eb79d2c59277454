"""Dialogue management and policy learning, with no web and no database."""

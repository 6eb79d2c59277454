"""The Companion service."""

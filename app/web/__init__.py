"""Thin routes and typed socket frames over the services."""

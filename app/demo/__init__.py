"""Simulated users and a simulated teacher, who use the service from outside, over its sockets."""

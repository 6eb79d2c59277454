"""A domain is data: a table of things, and the slots and words that describe them."""

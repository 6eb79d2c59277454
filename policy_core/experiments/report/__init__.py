"""The report that `companion reproduce` writes."""

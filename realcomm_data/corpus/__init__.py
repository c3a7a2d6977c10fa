"""A corpus folder: its tables, splits and new recordings."""

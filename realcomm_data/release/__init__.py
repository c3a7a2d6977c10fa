"""A release folder: writing, reading, publishing and exporting it."""

"""The parallel passes over a corpus's audio."""

"""Decoding, encoding, measuring and matching of audio."""

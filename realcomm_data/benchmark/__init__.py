"""Scoring detectors and evaluating their scores."""

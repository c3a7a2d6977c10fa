"""Evaluating detectors' scores."""

"""Checks that find faults and repair nothing."""

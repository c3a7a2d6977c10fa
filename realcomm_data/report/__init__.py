"""Offline HTML pages and figures."""

"""The simplest kind of FLAC, written and read several times faster than through libsndfile."""

"""Running a detector of any kind over a release."""

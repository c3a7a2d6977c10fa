"""What a call did to the audio."""

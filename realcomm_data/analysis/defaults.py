"""What `analyze` does unless told otherwise. The command's help reads this, so it imports nothing."""

METRICS = ("spectrum", "shift", "dnsmos", "asr", "sim")
CORE_METRICS = ("spectrum", "shift")
ASR_MODEL = "openai/whisper-large-v3"
SPEAKER_MODEL = "microsoft/wavlm-base-plus-sv"
LISTENING_CLIPS = 720

"""`jsr check`: whether this machine trains and upscales as a CPU does."""

"""Several frames of one scene into one that holds more detail."""

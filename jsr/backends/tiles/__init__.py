"""Back ends that pass over a frame in tiles."""

"""LDASRNet on a frame that is cut into upright strips, one for each lane of a vector."""

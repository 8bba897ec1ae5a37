"""LDASRNet's blocks and upsampler as Triton kernels, for NVIDIA GPUs."""

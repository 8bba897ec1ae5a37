"""LDASRNet's blocks and upsampler as Triton kernels, for NVIDIA GPUs. They are off unless JSR_FUSED is set."""

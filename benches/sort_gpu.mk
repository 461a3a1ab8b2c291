build/benches/sort_gpu_radix build/benches/sort_gpu_segments: build/benches/baselines/sort_cub.cu.o

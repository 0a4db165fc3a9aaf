"""Running a job: progress, threads, compiled kernels, and outputs that appear whole."""

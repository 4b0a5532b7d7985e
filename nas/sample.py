"""The built-in sample of Fashion-MNIST: its name as a data set, and the side of its images."""

SAMPLE, SAMPLE_SIZE = "sample", 28

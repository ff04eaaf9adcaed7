"""Self-training, co-training and the two-view S3VM."""

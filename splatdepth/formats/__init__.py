"""Readers and writers. Foreign conventions are converted here and nowhere else."""

"""Whole jobs, from users' inputs to their results."""

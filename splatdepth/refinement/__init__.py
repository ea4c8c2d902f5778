"""Test-time optimisation: a neural depth field, fitted to the scene at hand."""

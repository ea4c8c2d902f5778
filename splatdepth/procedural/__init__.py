"""Seeded synthetic scenes with exact depth."""

"""Recipes, losses and the Lightning loop. Inference imports nothing from here."""

"""The learned stages, one idea to a module."""

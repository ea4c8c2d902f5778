"""Cameras, views, Gaussians and the pure geometry between them."""

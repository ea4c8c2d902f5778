"""The neural depth field of a scene: observations, and a fit to them."""

"""Pictures of Gaussians, and camera paths to take them from."""

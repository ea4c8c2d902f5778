"""Depth Anything V2 Small: a DINOv2 vision transformer and a DPT head."""

"""Plain PyTorch forms of the hot operations: test oracles, and the path of last resort."""

"""The layouts in which other tools leave photos and cameras."""

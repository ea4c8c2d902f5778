"""The hot operations. Each picks a kernel for its inputs, or else its plain reference."""

"""Targets, losses, the training loop and checkpoints."""

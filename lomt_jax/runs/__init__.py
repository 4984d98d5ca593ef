"""Output folders, locks, checkpoints, identities, progress, and loading a user's file."""

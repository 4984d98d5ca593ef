"""Scoring protocols, data set runs, optimizer comparisons and speed benchmarks."""

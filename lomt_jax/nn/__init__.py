"""Layers, backbones, and the one batched predictor that every network runs through."""

"""EAST: the network, its maps, its boxes, and the closer look at small print."""

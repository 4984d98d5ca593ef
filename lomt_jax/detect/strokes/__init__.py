"""The second paper's detector: stroke widths, letters, lines and words."""

"""Ribbons, masks, coverage and rectification. Pixel (row, col) covers [col, col+1] × [row, row+1]."""

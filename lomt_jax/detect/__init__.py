"""From a photograph to polygons: networks, proposals, the shape fit and merging."""

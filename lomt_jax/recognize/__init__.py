"""From a crop to text: features, classifiers and decoding."""

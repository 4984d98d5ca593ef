"""Images, labels, data set readers and the synthetic renderer."""

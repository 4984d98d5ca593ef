"""One module per file format. Each parser turns one file into instances, or names the line at fault."""

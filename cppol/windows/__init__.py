"""Windows: runs of nights whose labels are pooled into one simple random sample."""

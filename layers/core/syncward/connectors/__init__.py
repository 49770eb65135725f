"""The outside systems that Syncward reads and writes."""

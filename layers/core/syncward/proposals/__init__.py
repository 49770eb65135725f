"""A write is two calls: the first records it, the second sends it once it is approved."""

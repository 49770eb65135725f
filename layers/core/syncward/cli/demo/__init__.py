"""`syncward demo`."""

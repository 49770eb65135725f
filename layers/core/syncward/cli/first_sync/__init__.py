"""What `syncward init` makes of a source that it has never seen."""

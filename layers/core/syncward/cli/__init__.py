"""The syncward command."""

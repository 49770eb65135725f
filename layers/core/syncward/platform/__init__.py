"""What Syncward needs from the place where it runs. Adapters move bytes and hold no rules."""

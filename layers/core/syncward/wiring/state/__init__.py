"""Moving all of an installation's state, as one encrypted file."""

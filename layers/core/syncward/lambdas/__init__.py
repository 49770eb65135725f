"""The handlers behind functions/. Each module imports only what its own functions need."""

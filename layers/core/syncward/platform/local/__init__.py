"""SQLite, a folder and the environment."""

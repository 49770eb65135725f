"""CSV and JSON Lines files, in a folder or in S3."""

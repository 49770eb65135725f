"""DynamoDB, S3, SQS, SES and Secrets Manager."""

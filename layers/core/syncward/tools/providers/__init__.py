"""The tools that are built for each connector that has actions. Each module makes one, such as `brevo_read`."""

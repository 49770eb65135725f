"""All state between steps: cursor, lease, plan and proposal."""

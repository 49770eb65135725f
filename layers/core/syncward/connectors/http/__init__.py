"""Any HTTP endpoint as a destination."""

"""The MCP endpoint and the approval pages."""

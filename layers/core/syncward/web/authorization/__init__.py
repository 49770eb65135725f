"""The built-in OAuth server. The MCP SDK speaks the protocol, and this package keeps its records and its pages."""

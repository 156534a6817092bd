"""The gateway as an MCP server, tested with the official conformance suite and clients."""

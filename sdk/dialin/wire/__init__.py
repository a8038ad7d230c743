"""The schemas of the HTTP API, shared by the SDK and the server."""

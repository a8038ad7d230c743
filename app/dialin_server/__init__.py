"""The Dialin server: the HTTP API and everything behind it."""

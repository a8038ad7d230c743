"""The `dialin` command."""

"""What a task searches: its default space, a user's overrides, and the configurations to try first."""

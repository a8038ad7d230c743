"""The pages. They load nothing from another host, and need no build step."""

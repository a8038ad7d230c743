"""Images: reading them from archives and folders, and augmenting them."""

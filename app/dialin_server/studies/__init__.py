"""What happens on create, ask, report and tell; leases and budgets."""

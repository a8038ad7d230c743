"""The only code that claims trials, renews their leases and runs child processes."""

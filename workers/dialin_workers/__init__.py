"""What a worker evaluates: a task, a function or a command."""

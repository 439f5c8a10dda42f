"""The `latency` command, which measures without a trace."""

"""What an operator is told about a running service: metrics, health and logs."""

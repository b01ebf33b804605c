"""The streaming service and the command line."""

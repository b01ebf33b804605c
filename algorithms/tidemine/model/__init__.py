"""The plain data that the other packages share."""

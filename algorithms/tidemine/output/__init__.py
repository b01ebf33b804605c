"""Named columns in each format, made from their arrays with no Python object for each row."""

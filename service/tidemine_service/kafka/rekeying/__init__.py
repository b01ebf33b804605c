"""Copies the inputs into one topic, partitioned by the events' own keys, exactly once."""

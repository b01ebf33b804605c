"""A generated shop, mined by the real pipeline or sent to Kafka."""

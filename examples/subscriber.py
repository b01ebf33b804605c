"""Prints the best patterns of each result: python subscriber.py BROKERS TOPIC"""

import json
import sys

from kafka import KafkaConsumer

brokers, topic = sys.argv[1:]
consumer = KafkaConsumer(
    topic,
    bootstrap_servers=brokers.split(","),
    isolation_level="read_committed",  # Otherwise a crash of the service can show a result twice.
    auto_offset_reset="earliest",
)
begun = {}
for message in consumer:
    part = json.loads(message.value)
    if "error" in part:
        print(f"request {part['request_id']} failed: {part['error']}", flush=True)
        continue

    # A large result comes in parts, in order, that share one id.
    parts = begun.setdefault(part["id"], [])
    parts.append(part)
    if part["part"] < part["parts"] or len(begun.pop(part["id"])) < part["parts"]:
        continue
    patterns = [pattern for part in parts for pattern in part["patterns"]]

    print(f"{len(patterns)} patterns in {part['transactions']} transactions", flush=True)
    for pattern in patterns[:3]:
        print(f"  {pattern['value']:g}  {' + '.join(pattern['items'])}", flush=True)

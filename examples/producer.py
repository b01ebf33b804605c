"""Publishes two receipts as events: python producer.py BROKERS TOPIC"""

import json
import sys

from kafka import KafkaProducer

RECEIPTS = [
    {"id": "1001", "items": [{"item": "bread", "quantity": 2, "price": 2.5}, {"item": "jam", "price": 4}]},
    {"id": "1002", "items": [{"item": "bread", "price": 2.5}, {"item": "butter", "amount": 3.2}]},
]

brokers, topic = sys.argv[1:]
with KafkaProducer(bootstrap_servers=brokers.split(",")) as producer:
    # The key keeps a store's receipts in order. The id makes it safe to send a receipt again.
    sends = [producer.send(topic, key=b"store-1", value=json.dumps(receipt).encode()) for receipt in RECEIPTS]
    for send in sends:
        send.get(timeout=60)  # Only this tells of a failure; flush() does not.
print(f"sent {len(sends)} receipts")

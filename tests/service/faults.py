"""`tidemine`, dying by SIGKILL at a chosen moment: `python faults.py MOMENT CALLS run ...`."""

import os
import signal
import sys
from itertools import count

from kafka import KafkaConsumer, KafkaProducer

from tidemine_service.checkpoint import restoring
from tidemine_service.cli import main
from tidemine_service.kafka import store
from tidemine_service.kafka.rekeying import copier

MOMENTS = {
    "sending": (store, "send_packed", "after"),
    "before_commit": (KafkaProducer, "commit_transaction", "before"),
    "after_commit": (KafkaProducer, "commit_transaction", "after"),
    "after_fencing": (store, "fence", "after"),
    "rebuilding": (restoring, "decode_segment", "after"),
    "polling": (KafkaConsumer, "highwater", "after"),
}


REKEYING = {"rekeying": (store, "send_packed", "after"), "rekeyed": (copier, "commit_lots", "after")}


def command(moment, calls):
    return [sys.executable, __file__, moment, str(calls)]


def _die_at(moment, calls):
    owner, name, when = (MOMENTS | REKEYING)[moment]
    original, counter = getattr(owner, name), count(1)

    def dying(*arguments, **options):
        is_fatal = next(counter) >= calls
        if is_fatal and when == "before":
            os.kill(os.getpid(), signal.SIGKILL)
        result = original(*arguments, **options)
        if is_fatal:
            os.kill(os.getpid(), signal.SIGKILL)
        return result

    setattr(owner, name, dying)


if __name__ == "__main__":
    _die_at(sys.argv[1], int(sys.argv[2]))
    main(sys.argv[3:])

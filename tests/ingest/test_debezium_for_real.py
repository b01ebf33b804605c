"""PostgreSQL and Debezium, started here on loopback, with the service and Debezium killed now and then."""

import json
import os
import random
import shutil
import subprocess
import tempfile
import tomllib
from contextlib import ExitStack, suppress
from decimal import Decimal
from pathlib import Path

import psycopg
import pytest

import devtools
from devtools.broker import HOST, class_path, free_port
from tests.service.events import library
from tests.service.on_kafka import Deployment, until

pytestmark = pytest.mark.slow

EXAMPLE = tomllib.loads((Path(__file__).parents[2] / "config" / "debezium.toml").read_text())
MINER = {"algorithm": "hui", "batch_size": 20, "window_batches": 0, "top_k": 200}
BY_ORDER = {
    "envelope": "debezium",
    "items": "lines",
    "key": "store",
    "where": {"state": "paid"},
    "timestamp": "at",
}
TABLES = """
CREATE TABLE orders (id serial PRIMARY KEY, store text NOT NULL, state text NOT NULL, lines jsonb,
                     at timestamp NOT NULL DEFAULT now());
CREATE TABLE order_lines (id serial PRIMARY KEY, order_id int NOT NULL, sku text NOT NULL,
                          qty int NOT NULL, unit_price numeric(10, 2) NOT NULL);
CREATE TABLE plain_lines (LIKE order_lines INCLUDING ALL);
ALTER TABLE orders REPLICA IDENTITY FULL;
ALTER TABLE order_lines REPLICA IDENTITY FULL;
"""


@pytest.fixture
def postgres(program):
    """A connection to a server of its own. PostgreSQL will not run as root."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    programs = (debian[-1] if debian else Path(program("initdb")).resolve()).parent
    user, port = "postgres" if os.geteuid() == 0 else None, free_port()
    with tempfile.TemporaryDirectory() as folder:
        if user:
            shutil.chown(folder, user)

        def run(name, *arguments):
            subprocess.run([programs / name, "-D", "data", *arguments], cwd=folder, user=user, check=True)

        run("initdb", "--no-sync", "--auth=trust", "--username=shop", "--encoding=UTF8", "--locale=C")
        options = f"-h {HOST} -p {port} -k {folder} -c wal_level=logical -c fsync=off"
        run("pg_ctl", "-o", options, "-l", "log", "start")
        try:
            with psycopg.connect(
                host=HOST, port=port, user="shop", dbname="postgres", autocommit=True
            ) as database:
                yield database
        finally:
            run("pg_ctl", "-m", "immediate", "stop")


class Debezium:
    def __init__(self, database, broker, prefix, folder):
        settings = {
            "name": prefix,
            "topic.prefix": prefix,
            "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
            "plugin.name": "pgoutput",
            "database.hostname": HOST,
            "database.port": database.info.port,
            "database.user": "shop",
            "database.dbname": "postgres",
            "offset.storage.file.filename": folder / "offsets",
            "offset.flush.interval.ms": 0,
            "flush.lsn.source": "false",  # PostgreSQL keeps its log, so that Debezium can go back in it.
            "poll.interval.ms": 50,
        }
        (folder / "debezium.properties").write_text("\n".join(f"{k}={v}" for k, v in settings.items()))
        jars = class_path(Path(devtools.__file__).with_name("debezium-pom.xml"))
        java = ["java", "-Xmx256m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", "-cp", jars]
        self._command = [
            *java,
            Path(__file__).with_name("DebeziumToKafka.java"),
            folder / "debezium.properties",
            broker,
        ]
        self._log, self._database = folder / "debezium.log", database
        self._process, self.offsets = None, folder / "offsets"

    def start(self):
        streaming = "SELECT count(*) FROM pg_replication_slots WHERE active"
        until(lambda: self._database.execute(streaming).fetchone() == (0,))
        with self._log.open("wb") as log:
            self._process = subprocess.Popen(self._command, stdout=log, stderr=log)
        until(lambda: "Processing messages" in self._log.read_text() or self._process.poll() is not None, 180)
        assert self._process.poll() is None, self._log.read_text()[-3000:]

    def offsets_after_snapshot(self):
        stored = self.offsets.read_bytes() if self.offsets.exists() else b""
        return stored if b"lsn_commit" in stored and b"snapshot" not in stored else None

    def kill(self):
        if self._process:
            self._process.kill()
            self._process.wait()


def change_at_random(database, rng, count):
    def line():
        return f"item{rng.randrange(8)}", rng.randint(1, 5), Decimal(rng.randrange(50, 900)) / 100

    def lines():
        listed = [line() for _ in range(rng.randint(1, 4))]
        return json.dumps(
            [{"item": item, "quantity": quantity, "price": str(price)} for item, quantity, price in listed]
        )

    def any_row(table):
        return rng.choice(database.execute(f"SELECT id FROM {table} ORDER BY id").fetchall() or [(0,)])[0]

    for _ in range(count):
        store, state, order = rng.choice("abc"), rng.choice(["paid", "paid", "new"]), rng.randrange(40)
        changes = [
            *[("INSERT INTO orders (store, state, lines) VALUES (%s, %s, %s)", store, state, lines())] * 3,
            ("UPDATE orders SET lines = %s WHERE id = %s", lines(), any_row("orders")),
            ("UPDATE orders SET store = %s, state = %s WHERE id = %s", store, state, any_row("orders")),
            ("DELETE FROM orders WHERE id = %s", any_row("orders")),
            *[
                (
                    "INSERT INTO order_lines (order_id, sku, qty, unit_price) VALUES (%s, %s, %s, %s)",
                    order,
                    *line(),
                )
            ]
            * 5,
            (
                "UPDATE order_lines SET sku = %s, qty = %s, unit_price = %s WHERE id = %s",
                *line(),
                any_row("order_lines"),
            ),
            ("UPDATE order_lines SET order_id = %s WHERE id = %s", order, any_row("order_lines")),
            rng.choice(
                [("DELETE FROM order_lines WHERE id = %s", any_row("order_lines"))] * 2
                + [("DELETE FROM order_lines WHERE order_id = %s", order)]
            ),
        ]
        statement, *values = rng.choice(changes)
        database.execute(statement, values)


def final_tables(database):
    line = "json_build_object('item', sku, 'quantity', qty, 'price', unit_price)"
    queries = {
        "orders": "SELECT lines FROM orders WHERE state = 'paid'",
        "order_lines": f"SELECT json_agg({line}) FROM order_lines GROUP BY order_id",
    }
    return {
        table: [{"items": lines} for (lines,) in database.execute(query)] for table, query in queries.items()
    }


def test_patterns_equal_those_of_the_final_tables(postgres, broker, name, tmp_path):
    rng, by_line = (
        random.Random(0),
        {"events": EXAMPLE["events"], "gather": EXAMPLE["gather"] | {"seconds": 0.5}},
    )
    postgres.execute(TABLES)
    change_at_random(postgres, rng, 150)  # For the snapshot.
    with ExitStack() as stack:
        services = {}
        tables = {
            "orders": {"events": BY_ORDER},
            "order_lines": by_line | {"input_partitions": 3},
            "plain_lines": by_line,
        }
        for table, settings in tables.items():
            (folder := tmp_path / table).mkdir()
            topic = f"{name}.public.{table}"
            services[table] = Deployment(
                broker, f"{name}-{len(services)}", folder, {"m": MINER}, input=topic, **settings
            )
            stack.callback(services[table].close)
        plain = services.pop("plain_lines")
        instances = [service.spawn() for service in services.values()]
        debezium = Debezium(postgres, broker, name, tmp_path)
        stack.callback(debezium.kill)
        debezium.start()
        change_at_random(postgres, rng, 20)
        early_offsets = until(debezium.offsets_after_snapshot)
        for _ in range(2):
            change_at_random(postgres, rng, 150)
            for instance in instances:
                until(lambda instance=instance: instance.metric("events_total"))
            change_at_random(postgres, rng, 50)
            for instance in instances:
                instance.kill()
            instances = [service.spawn() for service in services.values()]
        debezium.kill()
        debezium.offsets.write_bytes(early_offsets)  # It now delivers most changes again.
        change_at_random(postgres, rng, 50)
        debezium.start()

        # These come last, so once they count, all has been read.
        postgres.execute(
            "INSERT INTO orders (store, state, lines) VALUES ('a', 'paid', %s)",
            ['[{"item": "end", "price": 1e6}]'],
        )
        postgres.execute(
            "INSERT INTO order_lines (order_id, sku, qty, unit_price) VALUES (99, 'end', 1, 1e6)"
        )
        for table, rows in final_tables(postgres).items():
            service, expected = services[table], library(services[table].settings(), rows)
            wanted = {field: expected[field] for field in ("transactions", "total", "patterns")}
            assert len(rows) > 25
            with suppress(AssertionError):  # The next line shows the difference.
                until(lambda service=service, wanted=wanted: wanted.items() <= service.ask().items(), 60)
            assert {field: value for field, value in service.ask().items() if field in wanted} == wanted
            service.read_to_end()
            assert service.dead_letters == []
        assert all(instance.metric('duplicates_total{miner="m"}') for instance in instances)

        plain.start()
        postgres.execute(
            "INSERT INTO plain_lines VALUES (1, 1, 'jam', 1, 4);"
            "UPDATE plain_lines SET qty = 2; DELETE FROM plain_lines"
        )
        until(lambda: [plain.read(), len(plain.dead_letters) == 2][1])
        assert all("REPLICA IDENTITY FULL" in letter["error"] for letter in plain.dead_letters)

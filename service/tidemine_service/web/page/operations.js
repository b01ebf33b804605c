// The operator's view: what this instance consumes, holds and rejects.

import { tag } from "./dom.js";
import { sparkline } from "./drawing.js";
import { age, card, note, numberColumn, table } from "./parts.js";
import { amount, whole } from "./words.js";

const RATE_SECONDS = 5;

const figure = (id, name, text, value, ...more) =>
  tag("div.card.figure", tag("h2", name), tag("strong", { id }, value), ...more, tag("small", text));

const textColumn = (name, field, cell = (row) => tag("bdi", row[field] ?? "")) => ({
  name, field, cell, isText: true, order: (row) => String(row[field] ?? ""),
});

function rejection({ message, key, id, miners, place }) {
  const facts = [key != null && `key ${key}`, id != null && `id ${id}`, miners.length > 0 && `by ${miners.join(", ")}`, place];
  return [tag("bdi", message), tag("small.facts", facts.filter(Boolean).map((fact) => tag("bdi", fact)))];
}

export function operations({ status }) {
  const recent = status.rate.slice(-RATE_SECONDS);
  const rate = recent.reduce((sum, events) => sum + events, 0) / (recent.length || 1);
  const miners = [
    textColumn("Miner", "name", ({ name, algorithm }) => [name, tag("small", ` ${algorithm}`)]),
    numberColumn("Transactions", "transactions", whole),
    numberColumn("Windows", "keys", whole),
    numberColumn("Megabytes", "bytes", (bytes) => amount(bytes / 1e6)),
  ];
  const rejections = [
    textColumn("Event", "message", rejection),
    textColumn("Reason", "reason", ({ reason }) => tag("span.reason", reason)),
    textColumn("When", "time", ({ time }) => age(time)),
  ];
  const silenced = [...new Set(status.rejected_keys.map(([, key]) => key))];
  return [
    tag(
      "div.figures",
      figure("rate", "Events a second", "Over the last 5 seconds; the line shows 2 minutes.", rate && rate < 10 ? amount(rate) : whole(rate), sparkline(status.rate)),
      figure("events", "Consumed", "Messages read since this instance started.", whole(status.events)),
      figure("lag", "Lag", "Messages that still wait in Kafka.", whole(status.lag)),
      figure("rejected", "Rejected", "Messages that some miner could not use.", whole(status.rejected)),
    ),
    card("Held by this instance", tag("p.downloads", tag("a", { href: "metrics" }, "Metrics")), table(status.miners, miners)),
    card(
      "Recent rejections", null,
      silenced.length > 0 && tag("p.notice", `Every event of these keys is being rejected: ${silenced.join(", ")}`),
      status.rejections.length ? table(status.rejections, rejections) : note("None since this instance started."),
    ),
  ];
}

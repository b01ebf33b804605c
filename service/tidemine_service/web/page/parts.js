// The pieces that the views share: tables, products, the period covered, and downloads.

import { chosen, link, viewLink } from "./address.js";
import { tag } from "./dom.js";
import { CUT_SHORT, ago, amount, baskets, counted, measureOf, whole } from "./words.js";

export const FIRST_ROWS = 20;
export const rowsWanted = () => Math.max(FIRST_ROWS, Math.floor(Number(chosen().rows)) || 0);

export const nameOf = (item, labels) => (labels && Object.hasOwn(labels, item) ? labels[item] : item);
export const note = (text) => tag("p.empty", text);
export const age = (time) => tag("time", { datetime: time }, ago(time));

export function product(item, labels, remark) {
  const attributes = { href: viewLink("with", { item }), title: `${item}: what goes with it` };
  return tag("a.product", attributes, tag("bdi", nameOf(item, labels)), remark && tag("small", ` ${remark}`));
}

export function productsColumn(name, field, labels) {
  const range = ([low, high]) => (high > low ? `×${low}-${high}` : `×${low}`);
  const remark = (row, place) => {
    if (field === "items" && row.quantities) return range(row.quantities[place]);
    return field === "items" && row.shares ? `${Math.round(100 * row.shares[place])}%` : null;
  };
  const items = (row) => [row[field]].flat();
  return {
    name,
    field,
    isText: true,
    order: (row) => items(row).map((item) => nameOf(item, labels)).join(),
    cell: (row) => tag("div.products", items(row).map((item, place) => product(item, labels, remark(row, place)))),
  };
}

export const numberColumn = (name, field, format, text) => ({
  name,
  field,
  text,
  order: (row) => row[field],
  cell: (row) => format(row[field]),
});

export const valueColumn = (miner) => numberColumn(measureOf(miner).name, "value", amount, measureOf(miner).text);
export const countColumn = numberColumn("Baskets", "count", whole, "How many baskets hold all of them.");

function sorted(rows, columns) {
  const { sort = "" } = chosen();
  const column = columns.find(({ field }) => field === sort.replace(/^-/, ""));
  if (!column) return rows;
  const compare = column.isText ? new Intl.Collator().compare : (a, b) => a - b;
  const direction = sort.startsWith("-") ? -1 : 1;
  const keyed = rows.map((row) => [column.order(row), row]);
  return keyed.sort(([a], [b]) => direction * compare(a, b)).map(([, row]) => row);
}

function heading({ name, field, isText }) {
  const { sort } = chosen();
  const direction = sort === field ? "ascending" : sort === `-${field}` ? "descending" : null;
  const ascendsNext = direction ? direction === "descending" : isText;
  const sorter = tag("a", { href: link({ sort: ascendsNext ? field : `-${field}` }) }, name);
  return tag(isText ? "th" : "th.number", { scope: "col", "aria-sort": direction }, sorter);
}

/** `mayHaveMore` says that the service was asked for only this many rows. */
export function table(rows, columns, mayHaveMore = false) {
  const shown = sorted(rows, columns).slice(0, rowsWanted());
  const line = (row) => tag("tr", columns.map((column) => tag(column.isText ? "td" : "td.number", column.cell(row))));
  const hasMore = shown.length < rows.length || (mayHaveMore && rows.length >= rowsWanted());
  const count = shown.length < rows.length ? `${whole(shown.length)} of ${counted(rows.length, "row")}` : counted(rows.length, "row");
  return [
    tag("table", tag("thead", tag("tr", columns.map(heading))), tag("tbody", shown.map(line))),
    tag("p.rows", count, hasMore && tag("a", { href: link({ rows: 5 * rowsWanted() }) }, "Show more")),
  ];
}

export function meanings(columns) {
  const explained = columns.filter(({ text }) => text);
  return tag("dl", explained.map(({ name, text }) => tag("div", tag("dt", name), " ", tag("dd", text))));
}

export function period({ key, transactions, start_time: start, end_time: end, cut_by: budget }) {
  const covered = [key == null ? "" : [tag("bdi", key), ": "], baskets(transactions, start, end)].flat();
  return [
    tag("p.period", covered, end ? [". The newest came ", age(end), "."] : "."),
    budget && tag("p.notice", CUT_SHORT[budget]),
  ];
}

/** Links that each make one choice. `options` maps the values of the choice to their names; the first is the default. */
export function choices(name, options) {
  const values = Object.keys(options);
  const current = values.includes(chosen()[name]) ? chosen()[name] : values[0];
  const option = (value) =>
    tag("a", { href: link({ [name]: value, sort: null, rows: null }), "aria-current": value === current }, options[value]);
  return [current, tag("p.choices", values.map(option))];
}

export function downloads(url, formats = { xlsx: "Excel", csv: "CSV" }) {
  const file = ([format, name]) => tag("a", { href: `${url}&format=${format}`, download: "" }, name);
  return tag("p.downloads", "Download", Object.entries(formats).map(file));
}

export const card = (title, corner, ...content) => tag("section.card", tag("div.title", tag("h2", title), corner), ...content);

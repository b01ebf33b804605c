// A shop's questions. Each asks the service, and gives the elements of its answer.

import { chosen, link, path } from "./address.js";
import { tag } from "./dom.js";
import { links } from "./drawing.js";
import {
  card, choices, countColumn, downloads, meanings, nameOf, note, numberColumn, period, productsColumn, rowsWanted,
  table, valueColumn,
} from "./parts.js";
import { amount, baskets, capitalised, counted, measureOf, percent, signed, times } from "./words.js";

const LINKED = { plain: true, min_affinity: 2 };
const DRAWN_PAIRS = 24;
const MOST_OFFERS = 2000;
const TOO_FEW = "No products meet here more often than chance explains. More baskets, or a broader level, may show some.";
const EMPTY = "There are no baskets in the window now.";

const affinityColumn = numberColumn(
  "Affinity", "affinity", times,
  "How many times more often they meet than chance would have it in baskets of their size, for the weakest pair.",
);

function patternsCard(title, miner, url, result, { introduction, nothing, isCapped = true }) {
  const rows = result.patterns;
  const columns = [productsColumn("Products", "items", result.labels), valueColumn(miner), countColumn];
  if (rows[0]?.affinity != null) columns.push(affinityColumn);
  if (rows[0]?.shares && !rows[0].quantities) columns[0].text = "A percentage is that product's share of the row's value.";
  const content = rows.length ? [table(rows, columns, isCapped), meanings(columns)] : [note(result.transactions ? nothing : EMPTY)];
  return card(title, rows.length > 0 && downloads(url), period(result), introduction, ...content);
}

export async function together({ miner, scope, ask }) {
  const [show, switcher] = choices("show", { bundles: "Each product once", linked: "All linked", own: "As the miner is set" });
  const query = show === "own" ? {} : { ...LINKED, distinct: show === "bundles", top_k: rowsWanted() };
  const url = path(miner, "patterns", { ...scope, ...query });
  const result = await ask(url);
  const pairs = await ask(path(miner, "patterns", { ...scope, ...LINKED, max_length: 2, top_k: DRAWN_PAIRS }));
  const nothing = show === "own" ? "No combination meets the miner's settings." : TOO_FEW;
  const picture = pairs.patterns.length > 0 && card(
    "How they are linked", null,
    tag("p.period", "The best pairs that meet beyond chance. A thicker arc is more baskets."), links(pairs),
  );
  const list = patternsCard("What sells together", miner, url, result, { introduction: switcher, nothing, isCapped: show !== "own" });
  return [picture ? tag("div.beside", list, picture) : list];
}

export async function goesWith({ miner, scope, ask }) {
  const basket = chosen().item;
  if (!basket.length) {
    const { items } = await ask(path(miner, "items", { ...scope, limit: 24 }));
    const offer = ({ item, label }) => tag("a.product", { href: link({ item }) }, tag("bdi", label ?? item));
    const start = items.length ? tag("div.products", items.map(offer)) : note(EMPTY);
    return [card("What goes with a product", null, tag("p.period", "Search for a product above, or pick one of the most bought."), start)];
  }
  const [by, switcher] = choices("show", { gain: "Worth offering", chance: "Most likely" });
  const offersUrl = path(miner, "suggest", { ...scope, item: basket, by, top_k: Math.min(rowsWanted(), MOST_OFFERS) });
  const offers = await ask(offersUrl);
  const url = path(miner, "patterns", { ...scope, ...LINKED, containing: basket, top_k: rowsWanted() });
  const result = await ask(url);
  const labels = { ...result.labels, ...offers.labels };
  const columns = [
    productsColumn("Product", "item", labels),
    numberColumn("Chance", "chance", percent, "That a basket like this one holds it."),
    numberColumn("Usually", "usual_chance", percent, "That any basket of this size holds it."),
    numberColumn("Gain", "gain", amount, miner.multiplies ? "The extra chance." : "The extra chance, times what the product brings in when it is bought."),
  ];
  if (basket.length > 1) columns.push(productsColumn("Because of", "because", labels));
  const remove = (item) => {
    const attributes = { href: link({ item: basket.filter((other) => other !== item) }), title: "Take it out" };
    return tag("a.product", attributes, tag("bdi", nameOf(item, labels)), " ✕");
  };
  const rows = offers.suggestions;
  return tag(
    "div.halves",
    card(
      "What goes with", rows.length > 0 && downloads(offersUrl),
      tag("div.products.basket", basket.map(remove), tag("small", "Search above to add another.")),
      period(result), switcher,
      ...(rows.length ? [table(rows, columns, true), meanings(columns)] : [note("Nothing is bought with this more often than chance explains.")]),
    ),
    patternsCard("Combinations", miner, url, result, { nothing: "No combination beyond chance holds all that you picked." }),
  );
}

function shareColumn(side, field, { transactions }) {
  const cell = (count) => tag("span", { title: counted(count, "basket") }, percent(count / transactions));
  return numberColumn(capitalised(side), field, cell, `The share of the ${counted(transactions, "basket")} ${side} that hold it.`);
}

/** Rows that rose and rows that fell, side by side. `words` names them, and the two sides. */
async function comparison({ miner, scope, ask }, title, query, words, switcher) {
  const [show, kinds] = choices("show", { single: "Products", pairs: "Linked pairs" });
  const [marked, filter] = choices("which", { significant: "Beyond chance", all: "All" });
  const pairs = show === "pairs" ? { ...LINKED, max_length: 2, top_k: 500 } : {};
  const url = path(miner, "compare", { ...scope, plain: true, ...query, ...pairs });
  const result = await ask(url);
  const measure = measureOf(miner).name.toLowerCase();
  const columns = [
    productsColumn("Products", "items", result.labels),
    numberColumn(words.change, "change", signed, `Its ${measure} ${words.now}, less what it would be at its share of the total ${words.before}.`),
    shareColumn(words.now, "count", result),
    shareColumn(words.before, "before_count", result.before),
  ];
  const rows = result.patterns.filter((row) => marked === "all" || row.significant);
  const side = (name, some) => card(name, null, some.length ? table(some, columns) : note(marked === "all" ? "None." : "None beyond chance."));
  return [
    card(
      title, downloads(url), period(result),
      tag("p.period", `Against ${baskets(result.before.transactions, result.before.start_time, result.before.end_time)}${words.rest}.`),
      tag("div.switches", switcher, kinds, filter),
      meanings([...columns, { name: "Beyond chance", text: "The two shares differ by more than luck explains." }]),
    ),
    tag(
      "div.halves",
      side(words.up, rows.filter(({ change }) => change > 0)),
      side(words.down, rows.filter(({ change }) => change < 0).reverse()),
    ),
  ];
}

export async function changes(context) {
  const title = "What is rising and falling";
  const { first_batch: first, last_batch: last } = await context.ask(path(context.miner, "items", { ...context.scope, limit: 1 }));
  if (first === last) return [card(title, null, note(first === null ? EMPTY : "The window holds one batch so far, so there is no earlier time to compare with."))];
  const [part, switcher] = choices("recent", { tenth: "Latest tenth", quarter: "Latest quarter", half: "Latest half" });
  const recent = Math.max(1, Math.floor((last - first + 1) / { tenth: 10, quarter: 4, half: 2 }[part]));
  const words = { now: "now", before: "before", change: "Change", up: "Rising", down: "Falling", rest: "" };
  return comparison(context, title, { recent_batches: recent }, words, switcher);
}

export function stores(context) {
  const words = { now: "here", before: "elsewhere", change: "Difference", up: "Sells more here", down: "Sells less here", rest: " in the other stores" };
  return comparison(context, "How a store differs", {}, words);
}

export async function rules({ miner, scope, ask }) {
  const url = path(miner, "patterns", scope);
  const result = await ask(url);
  const consequent = productsColumn("→ also hold", "consequent", result.labels);
  const columns = [
    productsColumn("Baskets with", "antecedent", result.labels),
    { ...consequent, cell: (row) => tag("div.products", "→", [...consequent.cell(row).children]) },
    numberColumn("Confidence", "confidence", percent, "The share of baskets with the first that also hold the second."),
    numberColumn("Lift", "lift", times, "How many times more that is than the share of all baskets."),
    valueColumn(miner),
  ];
  if (!result.rules.length) return [card("Rules", null, period(result), note(result.transactions ? "No rule meets the miner's settings." : EMPTY))];
  return [card("Rules", downloads(url, { xlsx: "Excel" }), period(result), table(result.rules, columns), meanings(columns))];
}

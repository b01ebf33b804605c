// The pickers and the search by name. They only change the address; page.js follows it.

import { chosen, get, link, path, viewLink } from "./address.js";
import { find, tag, update } from "./dom.js";
import { counted } from "./words.js";

const LISTED_KEYS = 500;
const FOUND_PRODUCTS = 12;
let current = null;
let searching = new AbortController();

function fill(select, options, value, isUseful) {
  select.parentElement.hidden = !isUseful;
  update(select, options.map(([value, name]) => tag("option", { value }, name)));
  if (select.value !== value) select.value = value;
}

export function showPickers(miners, miner) {
  fill(find("#miner"), miners.map(({ name }) => [name, name]), miner.name, miners.length > 1);
  const levels = miner.levels.map((level) => [level, level]);
  if (!miner.settings.level) levels.unshift(["", "Products"]);
  fill(find("#level"), levels, chosen().level ?? miner.settings.level ?? "", miner.levels.length > 0);
  if (!miner.per_key) find("#key").parentElement.hidden = find("#find-key").parentElement.hidden = true;
}

/** Offer the miner's keys, and give the chosen one. That stays chosen even while the service does not have it. */
export async function showKeys(miner, ask) {
  const sought = find("#find-key").value;
  const { keys, total } = await ask(path(miner, "keys", { q: sought || null, limit: LISTED_KEYS }));
  const key = chosen().key ?? keys[0] ?? null;
  const offered = key === null || keys.includes(key) ? keys : [key, ...keys];
  fill(find("#key"), offered.map((one) => [JSON.stringify(one), one ?? "(no key)"]), JSON.stringify(key), true);
  find("#find-key").parentElement.hidden = !sought && total <= LISTED_KEYS;
  return key;
}

/** Say which miner and window the search by name looks in. */
export function searchIn(miner, scope) {
  current = { miner, scope };
}

async function search() {
  const [sought, list] = [find("#find").value.trim(), find("#found")];
  searching.abort();
  const { signal } = (searching = new AbortController());
  if (!sought || !current) return void (list.hidden = true);
  const basket = chosen().view === "with" ? chosen().item : [];
  const entry = ({ item, label, count }) => {
    const facts = [label && item, counted(count, "basket")].filter(Boolean).join(" · ");
    const href = viewLink("with", { item: [...new Set([...basket, item])] });
    return tag("li", tag("a", { href }, tag("bdi", label ?? item), tag("small", facts)));
  };
  try {
    const { items } = await get(path(current.miner, "items", { ...current.scope, q: sought, limit: FOUND_PRODUCTS }), signal);
    update(list, items.length ? items.map(entry) : tag("li.quiet", "No product has that in its name."));
  } catch (error) {
    if (signal.aborted) return;
    update(list, tag("li.quiet", error.message));
  }
  list.hidden = false;
}

function closeSearch() {
  find("#find").value = "";
  search();
}

function moveInSearch(event) {
  const stops = [find("#find"), ...find("#found:not([hidden])")?.querySelectorAll("a") ?? []];
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  else if (event.key === "Enter" && event.target === stops[0]) stops[1]?.click();
  else if (event.key === "Escape") closeSearch(), stops[0].focus();
  else return;
  event.preventDefault();
}

export function listen(refresh) {
  const onPick = (selector, changes) =>
    find(selector).addEventListener("change", ({ target }) => (location.hash = link(changes(target.value))));
  onPick("#miner", (miner) => ({ miner, level: null }));
  onPick("#level", (level) => ({ level: level || null, item: null }));
  onPick("#key", (key) => ({ key: JSON.parse(key) }));
  find("#find-key").addEventListener("input", refresh);
  find("#find").addEventListener("input", search);
  find("#finder").addEventListener("keydown", moveInSearch);
  find("#found").addEventListener("click", () => setTimeout(() => (closeSearch(), find("#find").focus())));
}

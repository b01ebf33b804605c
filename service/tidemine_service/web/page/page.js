// Asks for status.json every second and shows it.

import { ago, amount, element, say, sparkline, whole } from "./draw.js";

const REFRESH_MS = 1000;
const PATIENCE_MS = 5000;
const RATE_SECONDS = 5;
const SHOWN_CHANGES = 4;
const SHOWN_REJECTIONS = 8;

const find = (selector) => document.querySelector(selector);
const capitalised = (text) => text[0].toUpperCase() + text.slice(1);
const cards = new Map();
let latest = null;

function showState(text, tone, notice) {
  say(find("#state"), capitalised(text.replaceAll("_", " ")));
  find("#state").className = tone;
  say(find("#notice"), notice);
}

function showIngest(status) {
  const recent = status.rate.slice(-RATE_SECONDS);
  const rate = recent.reduce((sum, events) => sum + events, 0) / (recent.length || 1);
  say(find("#rate"), rate > 0 && rate < 10 ? rate.toLocaleString(undefined, { maximumFractionDigits: 1 }) : whole(rate));
  find("#rate-course").replaceChildren(sparkline(status.rate));
  for (const figure of ["events", "lag", "rejected"]) say(find(`#${figure}`), whole(status[figure]));
}

function movement(rose) {
  if (rose === null) return element("td", "move rose", "new");
  if (rose === 0) return element("td", "move");
  return element("td", `move ${rose > 0 ? "rose" : "fell"}`, `${rose > 0 ? "▲" : "▼"} ${Math.abs(rose)}`);
}

function patternRow(pattern, rank) {
  const items = pattern.items.map((item) => element("bdi", "", item));
  return element(
    "tr",
    "",
    element("td", "rank", rank + 1),
    movement(pattern.rose),
    element("td", "", element("div", "items", ...items)),
    element("td", "course", sparkline(pattern.course)),
    element("td", "number value", amount(pattern.value)),
    element("td", "number count", whole(pattern.count)),
  );
}

function feedEntry(tone, tag, content, time) {
  const when = element("time", "", ago(latest.time - time));
  return element("li", "", element("span", `tag ${tone}`, tag), content, when);
}

function minerCard(name) {
  if (!cards.has(name)) {
    const card = find("#miner").content.firstElementChild.cloneNode(true);
    card.querySelector("select").addEventListener("change", show);
    cards.set(name, find("#miners").appendChild(card));
  }
  return cards.get(name);
}

/** The window whose key is picked. The picker is rebuilt only when keys change, so it can stay open. */
function pickedWindow(picker, miner) {
  const keys = miner.windows.map(({ key }) => JSON.stringify(key));
  if (picker.dataset.keys !== keys.join()) {
    const picked = picker.value;
    picker.dataset.keys = keys.join();
    picker.replaceChildren(...miner.windows.map(({ key }, place) => new Option(key ?? "no key", keys[place])));
    if (keys.includes(picked)) picker.value = picked;
  }
  picker.hidden = !miner.per_key || !keys.length;
  return miner.windows[picker.selectedIndex];
}

function facts(miner, result) {
  const held = [`${whole(miner.transactions)} transactions`];
  if (miner.per_key) held[0] += ` over ${whole(miner.keys)} keys`;
  if (!result) return held[0];
  const search = `${whole(result.found)} patterns in ${whole(Math.ceil(result.seconds * 1000))} ms`;
  const unbroken = (fact) => fact.replaceAll(" ", "\u00a0");
  return [...held, search, ago(latest.time - result.time)].map(unbroken).join(" · ");
}

function showMiner(miner) {
  const card = minerCard(miner.name);
  const part = (selector) => card.querySelector(selector);
  const result = pickedWindow(part("select"), miner);
  const { patterns = [], changes = [], cut_by: budget } = result ?? {};
  say(part("h2"), miner.name);
  say(part(".algorithm"), miner.algorithm);
  say(part("th.value"), capitalised(miner.value_name));
  say(part(".facts"), facts(miner, result));
  say(part(".notice"), budget ? `${budget} cut this result short.` : "");
  const nothing = result ? "No pattern meets the query." : "Waiting for a timer or batch result.";
  say(part(".empty"), patterns.length ? "" : nothing);
  part("table").hidden = !patterns.length;
  part("tbody").replaceChildren(...patterns.map(patternRow));
  part("h3").hidden = !changes.length;
  part(".changes").replaceChildren(
    ...changes
      .slice(0, SHOWN_CHANGES)
      .map(({ change, items, time }) => feedEntry(change, change, element("bdi", "", items.join(" + ")), time)),
  );
}

function rejectionEntry({ reason, message, miner, place, time }) {
  const origin = element("small", "", [miner && `miner ${miner}`, place].filter(Boolean).join(" · "));
  return feedEntry("warn", reason, element("bdi", "", message, origin), time);
}

function show() {
  document.title = latest.name === "tidemine" ? "tidemine" : `${latest.name} · tidemine`;
  say(find("#name"), latest.name === "tidemine" ? "" : latest.name);
  showState(latest.state, latest.ready ? "good" : "warn", latest.detail);
  showIngest(latest);
  for (const [name, card] of cards) {
    if (!latest.miners.some((miner) => miner.name === name) && cards.delete(name)) card.remove();
  }
  latest.miners.forEach(showMiner);
  find("#no-rejections").hidden = latest.rejections.length > 0;
  find("#rejections").replaceChildren(...latest.rejections.slice(0, SHOWN_REJECTIONS).map(rejectionEntry));
}

async function refresh() {
  const status = await fetch("status.json", { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.json())
    .catch(() => null);
  setTimeout(refresh, REFRESH_MS);
  document.body.classList.toggle("stale", !status);
  if (status) {
    latest = status;
    show();
  } else {
    showState("offline", "bad", "The service does not answer. This is the last that it showed.");
  }
}

refresh();

// Shows the view that the address names, and keeps it current.

import { Refusal, chosen, get, link, viewLink } from "./address.js";
import { listen, searchIn, showKeys, showPickers } from "./controls.js";
import { find, holdsSelection, tag, update } from "./dom.js";
import { operations } from "./operations.js";
import { note } from "./parts.js";
import { changes, goesWith, rules, stores, together } from "./questions.js";
import { ago, capitalised } from "./words.js";

const TICK_MS = 1000;
const PATIENCE_MS = 5000;
const LEAST_REFRESH_MS = 3000;
// A view waits this many times as long as it took, so that an open page takes little from ingest.
const REST = 20;

const VIEWS = {
  together: { name: "Sells together", show: together },
  with: { name: "Goes with", show: goesWith },
  changes: { name: "Rising and falling", show: changes },
  stores: { name: "How a store differs", show: stores, suits: (miner) => miner.per_key },
  rules: { name: "Rules", show: rules, suits: (miner) => miner.settings.min_confidence != null },
  service: { name: "Service", show: operations },
};

const WORDS_FOR = {
  404: "There are no baskets from this store in the window now",
  429: "The service is busy. This page will try again",
  503: "The sales are being loaded, or their instance is away. This page will try again",
};

const answer = find("#answer");
let status = null;
let miners = null;
let loading = null;
let dueAt = 0;

const suited = (view) => miners.filter(VIEWS[view].suits ?? (() => true));
const offered = () => Object.keys(VIEWS).filter((view) => (view === "service" ? !status.is_file : suited(view).length));

async function build(ask) {
  if (!miners?.every(({ complete }) => complete)) miners = (await ask("v1/miners")).miners;
  const view = offered().includes(chosen().view) ? chosen().view : "together";
  const tab = (one) => tag("a", { href: viewLink(one), "aria-current": one === view && "page" }, VIEWS[one].name);
  update(find("#views"), offered().map(tab));
  find("#controls").hidden = view === "service";
  if (view === "service") return operations({ status });

  const miner = suited(view).find(({ name }) => name === chosen().miner) ?? suited(view)[0];
  showPickers(suited(view), miner);
  const key = miner.per_key ? await showKeys(miner, ask) : null;
  if (key !== null && chosen().key === undefined) history.replaceState(null, "", link({ key }));
  if (miner.per_key && !find("#key").length) return [note("No store has sent a basket yet.")];
  const scope = { key, level: miner.levels.includes(chosen().level) ? chosen().level : miner.settings.level };
  searchIn(miner, scope);
  return VIEWS[view].show({ miner, scope, ask });
}

/** A refresh that the reader did not ask for never disturbs selected text, and never shows a passing fault. */
async function refresh(isAsked) {
  loading?.abort();
  const [{ signal }, started] = [(loading = new AbortController()), performance.now()];
  answer.ariaBusy = isAsked;
  let content = null;
  let isPassing = false;
  try {
    content = await build((url) => get(url, signal));
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Refusal)) console.error(error);
    isPassing = !(error instanceof Refusal) || [429, 503].includes(error.status);
    const text = WORDS_FOR[error.status] ?? (error instanceof Refusal ? capitalised(error.message) : "The service does not answer");
    if (isAsked || !isPassing) content = [tag("p.notice", `${text}.`)];
  }
  if (signal.aborted) return;
  if (content && (isAsked || !holdsSelection(answer))) update(answer, content);
  const pause = Math.max(LEAST_REFRESH_MS, REST * (performance.now() - started));
  dueAt = isPassing || chosen().view === "service" ? 0 : status.is_file ? Infinity : performance.now() + pause;
  answer.ariaBusy = false;
  loading = null;
}

function showState(isAway) {
  const [text, tone] = isAway ? ["offline", "bad"] : [status.state, status.ready ? "good" : "warn"];
  const notice = isAway ? "The service does not answer. This is the last that it showed." : status.detail;
  update(find("#state"), capitalised(text.replaceAll("_", " ")));
  Object.assign(find("#state"), { className: tone, hidden: !isAway && status.is_file });
  update(find("#notice"), notice);
  find("#notice").hidden = !notice;
  document.body.classList.toggle("stale", isAway);
  if (isAway) return;
  document.title = `${status.name} · tidemine`;
  update(find("#name"), status.name === "tidemine" ? "" : status.name);
}

async function tick() {
  const fresh = await get("status.json", AbortSignal.timeout(PATIENCE_MS)).catch(() => null);
  setTimeout(tick, TICK_MS);
  // A restart may bring other miners.
  if (fresh && fresh.started !== status?.started) [miners, dueAt] = [null, 0];
  const isFirst = !status;
  status = fresh ?? status;
  showState(!fresh);
  for (const time of answer.querySelectorAll("time")) if (!holdsSelection(time)) update(time, ago(time.dateTime));
  if (fresh && !loading && performance.now() >= dueAt && (isFirst || !document.hidden)) refresh(isFirst);
}

const follow = () => status && refresh(true);
addEventListener("hashchange", follow);
listen(follow);
tick();

// Numbers, times and the miners' measures, in a reader's words.

const formatter = (options) => new Intl.NumberFormat(undefined, options).format;
const twoPlaces = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const threeDigits = formatter({ maximumSignificantDigits: 3 });
const oneDigit = formatter({ maximumSignificantDigits: 1 });
const onePlace = formatter({ minimumFractionDigits: 1, maximumFractionDigits: 1 });
const dates = (timeStyle) => new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle, timeZone: "UTC" }).format;
const [toMinutes, toSeconds] = [dates("short"), dates("medium")];
const AGES = [["year", 31557600], ["month", 2629800], ["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];

export const whole = formatter({ maximumFractionDigits: 0 });
export const percent = (share) => `${(share && share < 0.001 ? oneDigit : onePlace)(100 * share)}%`;
export const amount = (number) => (number && Math.abs(number) < 0.1 ? threeDigits : twoPlaces)(number);
export const signed = (number) => (number > 0 ? "+" : "") + amount(number);
export const times = (number) => `${onePlace(number)}×`;
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalised = (text) => text[0].toUpperCase() + text.slice(1);

export function ago(time) {
  const seconds = (Date.now() - new Date(time)) / 1000;
  const [unit, size] = AGES.find(([, size]) => Math.abs(seconds) >= 2 * size) ?? [];
  if (!unit) return "just now";
  const length = counted(Math.floor(Math.abs(seconds) / size), unit);
  return seconds > 0 ? `${length} ago` : `${length} ahead`;
}

/** "1,200 baskets from … to …" */
export function baskets(count, start, end) {
  if (!start) return counted(count, "basket");
  const [first, last] = [new Date(start), new Date(end)];
  const moment = last - first < 3600_000 ? toSeconds : toMinutes;
  return `${counted(count, "basket")} from ${moment(first)} to ${moment(last)} UTC`;
}

/** What a miner's value is called, and what it means. */
export function measureOf({ multiplies, averages, settings }) {
  const money = settings.utility === "profit" ? "profit" : "revenue";
  const decay = settings.decay < 1 ? " Older baskets count for less." : "";
  if (multiplies) {
    return { name: "Frequency", text: `The number of baskets that hold all of them, each counted by how certain it is.${decay}` };
  }
  const text = `The ${money} of these products in the baskets that hold all of them`;
  return averages
    ? { name: `${capitalised(money)} each`, text: `${text}, divided by the number of products.${decay}` }
    : { name: capitalised(money), text: `${text}.${decay}` };
}

export const CUT_SHORT = {
  max_patterns: "There are more rows than the service gives at once. These are the first.",
  max_seconds: "The search ran out of time. These rows are right, but better ones may be missing.",
  max_megabytes: "The search ran out of memory. These rows are right, but better ones may be missing.",
};

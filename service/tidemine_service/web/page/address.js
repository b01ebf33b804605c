// The view lives in the address, after the #, so that it can be shared and survives a reload.

function parameters(values) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null));
}

export function chosen() {
  const stated = new URLSearchParams(location.hash.slice(1));
  return { ...Object.fromEntries(stated), item: stated.getAll("item") };
}

/** A link to this view with some changes. A null takes a choice away. */
export const link = (changes) => `#${parameters({ ...chosen(), ...changes })}`;

/** A link to another view, without the choices that belong to this one. */
export const viewLink = (view, changes) => link({ view, show: null, sort: null, rows: null, ...changes });

export const path = (miner, name, values) => `v1/miners/${encodeURIComponent(miner.name)}/${name}?${parameters(values)}`;

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The JSON at a path. Throws a Refusal if the service gives a cause, and another error if it is away. */
export async function get(url, signal) {
  // An address with a password in it cannot be the base of a fetch.
  const response = await fetch(new URL(url, location.origin + location.pathname), { signal });
  const body = await response.json();
  if (!response.ok) throw new Refusal(response.status, body.error);
  return body;
}

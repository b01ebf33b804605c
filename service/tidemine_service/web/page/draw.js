// Making elements and formatting numbers. Text from the stream only ever becomes text nodes.

const SVG = "http://www.w3.org/2000/svg";

export function element(tag, className, ...children) {
  const made = document.createElement(tag);
  made.className = className;
  made.append(...children);
  return made;
}

/** Show this text in the element, or hide the element if there is none. */
export function say(target, text) {
  if (target.textContent !== text) target.textContent = text;
  target.hidden = !text;
}

export function whole(number) {
  const compact = { notation: "compact", maximumSignificantDigits: 3 };
  return number.toLocaleString(undefined, number < 1e7 ? { maximumFractionDigits: 0 } : compact);
}

export function amount(number) {
  if (number >= 1000) return whole(number);
  const digits = { minimumFractionDigits: 2, maximumFractionDigits: 2 };
  return number.toLocaleString(undefined, number < 0.1 ? { maximumSignificantDigits: 2 } : digits);
}

export function ago(seconds) {
  const [unit, size] = [["d", 86400], ["h", 3600], ["min", 60]].find(([, size]) => seconds >= size) ?? ["s", 1];
  return seconds < 1 ? "just now" : `${Math.floor(seconds / size)} ${unit} ago`;
}

/** A small line chart that starts at zero. A null leaves a gap. */
export function sparkline(values) {
  const most = Math.max(...values) || 1;
  const runs = [[]];
  values.forEach((value, place) => {
    if (value === null) runs.push([]);
    else runs.at(-1).push([values.length > 1 ? place / (values.length - 1) : 1, 1 - value / most]);
  });
  const chart = document.createElementNS(SVG, "svg");
  chart.setAttribute("viewBox", "0 0 1 1");
  chart.setAttribute("preserveAspectRatio", "none");
  chart.setAttribute("aria-hidden", "true");
  const draw = (className, outline) => {
    const path = chart.appendChild(document.createElementNS(SVG, "path"));
    path.setAttribute("class", className);
    path.setAttribute("d", outline);
  };
  for (const run of runs.filter((run) => run.length)) {
    draw("area", `M${run[0][0]},1 L${run.join(" ")} V1 Z`);
    draw("stroke", `M${run.join(" ")} h0`);
  }
  if (runs.at(-1).length) draw("dot", `M${runs.at(-1).at(-1)} h0`);
  return chart;
}

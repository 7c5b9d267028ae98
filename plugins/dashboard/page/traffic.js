// The chart of traffic, the busiest commands and the hottest slots.

import { bar, html, show, span, svg, table } from "./dom.js";
import { bytes, colour, duration, number, shardName, short } from "./format.js";

const seconds = 60;
// A longer silence means that the page was asleep or had lost its node: the line breaks there.
const longestGap = 5000;

// trafficChart returns a panel that remembers the rates that it was shown.
export function trafficChart() {
  let history = [];
  return ({ traffic, events, label, time: nodeTime }) => {
    const now = Date.parse(nodeTime);
    history = history.filter(({ time }) => now - time < seconds * 1000 + longestGap);
    if (traffic.measured) history.push({ time: now, rate: traffic.rate });
    const top = roundUp(Math.max(...history.map(({ rate }) => rate), 20));
    show("traffic",
      html("div", "scale", [top, top / 2, 0].map((rate) => span("", short(rate)))),
      svg("svg", { class: "chart hue0", viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": "Traffic in the last minute" },
        svg("path", { class: "grid", d: "M0 0H100M0 50H100M0 100H100" }),
        unbroken(history).map((run) => curve(run, now, top)),
        failures(events, now, label)),
      html("div", "axis", span("", `${seconds} s ago`), span("", `${seconds / 2} s`), span("", "now")));
  };
}

function roundUp(rate) {
  const magnitude = 10 ** Math.floor(Math.log10(rate));
  return magnitude * [1, 1.5, 2, 3, 4, 6, 8, 10].find((step) => step * magnitude >= rate);
}

function unbroken(history) {
  const runs = [];
  history.forEach((sample, i) => {
    if (i === 0 || sample.time - history[i - 1].time > longestGap) runs.push([]);
    runs.at(-1).push(sample);
  });
  return runs;
}

const across = (time, now) => 100 - (100 * (now - time)) / (seconds * 1000);

function failures(events, now, label) {
  return events.filter(({ kind, time }) => kind === "failed" && across(Date.parse(time), now) > 0).map(({ time, node }) =>
    svg("path", { class: "failure bad", d: `M${across(Date.parse(time), now)} 0V100` }, svg("title", "", `${label(node)} failed`)));
}

function curve(run, now, top) {
  const points = run.map(({ time, rate }) => [across(time, now), 100 - (100 * rate) / top]);
  const line = `M${points.join("L")}`;
  return [
    svg("path", { class: "area", d: `${line}V100H${points[0][0]}z` }),
    svg("path", { class: "line", d: line }),
  ];
}

const idle = (traffic) => html("p", "quiet", traffic.measured ? "No commands just now." : "Measuring…");

export function showCommands({ traffic }) {
  const rows = traffic.commands.map(({ name, rate, nanoseconds }) =>
    [html("code", "", name.replace("|", " ").toUpperCase()), short(rate), duration(nanoseconds / rate)]);
  show("commands", rows.length > 0 ? table(["Command", "Per second", "Mean"], rows) : idle(traffic));
}

export function showHottest({ traffic, shards, owners }) {
  const rows = traffic.hottest.map(({ slot, rate, keys, bytes: size }) => {
    const shard = shards[owners[slot]];
    return [
      slot, [span("detail", shard ? shardName(shard) : "no owner"), bar(rate / traffic.hottest[0].rate, colour(shard))],
      short(rate), number(keys), bytes(size),
    ];
  });
  show("hottest", rows.length > 0 ? table(["Slot", "Shard", "Per second", "Keys", "Size"], rows) : idle(traffic));
}

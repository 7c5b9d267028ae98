// Cluster events, the newest first.

import { html, show, span } from "./dom.js";
import { count, exactClock, slots } from "./format.js";

function describe(event, label) {
  const node = html("b", "", label(event.node));
  const from = html("b", "", label(event.from));
  switch (event.kind) {
    case "failed": return ["bad", node, " failed"];
    case "recovered": return ["good", node, " recovered"];
    case "promoted": return ["busy", node, " took over from ", from];
    case "slots moved": return ["busy", node, ` got ${slots(event.slots)}`, event.from !== "" && [" from ", from]];
    case "move failed": return ["bad", `The move of ${slots(event.slots)} from `, from, " to ", node,
      event.cause === "cancelled" ? " was cancelled" : ` failed: ${event.cause}`];
    case "joined": return ["", node, " joined"];
    case "forgotten": return ["", node, " was forgotten"];
    case "cluster up": return ["good", "The cluster is up"];
    case "cluster down": return ["bad", "The cluster is down"];
    default: return ["", node, ` ${event.kind}`];
  }
}

export function showTimeline({ events, label }) {
  const rows = events.map((event) => {
    const [tone, ...words] = describe(event, label);
    return html("li", "",
      html("time", { datetime: event.time, title: new Date(event.time).toLocaleString() }, exactClock(event.time)),
      span(`dot ${tone}`),
      span("", words, event.missed > 0 && span("quiet", ` (${count(event.missed, "earlier event")} lost)`)));
  });
  show("timeline", rows.length > 0 ? rows : html("li", "quiet", "Nothing has happened since this node started."));
}

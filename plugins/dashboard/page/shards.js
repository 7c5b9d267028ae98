// A card for each shard, with a row for each of its nodes.

import { html, show, span } from "./dom.js";
import { bytes, colour, count, duration, isSpare, largest, shardName, short, slotCount, slotRange } from "./format.js";

const tones = { ok: "good", silent: "warn", suspected: "warn", failed: "bad" };

function condition(node, shard) {
  if (node.health !== "ok") return span(`pill ${tones[node.health]}`, node.health);
  if (node.troupe && !node.load) return "";
  if (node.role === "replica") {
    if (node.load?.unlinked) return span("pill warn", "not linked");
    if (shard.in_sync.includes(node.id)) return "in sync";
    if (shard.promise !== "off" && node.troupe) return span("pill warn", "not in sync");
    return node.lag > 0 ? `${bytes(node.lag)} behind` : "caught up";
  }
  return node.measured ? `${short(node.load.rate)}/s` : "";
}

function holdings(node) {
  if (node.load) return `${count(node.load.keys, "key")} · ${bytes(node.load.memory)}`;
  if (node.health !== "ok") return "";
  return node.troupe ? "no figures yet" : "not a Troupe node";
}

function nodeRow(node, shard, myself) {
  return html("li", { class: "node", title: node.id },
    span(`dot ${tones[node.health]} ${node.role === "master" ? "" : "hollow"}`),
    html("p", "",
      span("", html("b", "", node.name || node.addr), " ", span("quiet", node.role, node.id === myself && ", this node")),
      span("figure", condition(node, shard))),
    html("p", "detail", span("", node.name ? node.addr : node.id.slice(0, 8), node.zone !== "" && ` · ${node.zone}`), span("figure", holdings(node))));
}

function promiseRow(shard) {
  const row = (...children) => html("p", "promise detail", children);
  switch (shard.promise) {
    case "waiting": return row(span("pill bad", "waiting"), span("", shard.advice));
    case "off": return row(span("pill warn", "promise off"), span("", shard.reason ?? ""));
    case "on": return row(
      span("", `${shard.in_sync.length} of ${shard.nodes.length} in sync`),
      shard.nodes[0].load !== null && [
        span("", `commit lag ${bytes(shard.commitLag)}`),
        shard.nodes[0].measured && span("", shard.hold > 0 ? `replies held ${duration(shard.hold)}` : "no reply held")]);
    default: return false;
  }
}

function slotList(ranges) {
  const [listed, rest] = largest(ranges, 8);
  return html("div", "ranges detail",
    listed.map((range, i) => [i > 0 && ", ", span("range", slotRange(range))]),
    rest.length > 0 && html("details", "",
      html("summary", "", `and ${count(slotCount(rest), "slot")} in ${count(rest.length, "other range")}`),
      rest.map(slotRange).join(", ")));
}

function sparesCard(spares, myself) {
  return spares.length > 0 && html("article", "card shard",
    html("h2", "", "Spares", html("small", "", count(spares.length, "node"))),
    html("ul", "", spares.map((shard) => nodeRow({ ...shard.nodes[0], role: "spare" }, shard, myself))));
}

export function showShards({ shards, myself, planner }) {
  const spares = planner === null ? [] : shards.filter(isSpare);
  show("shards", shards.filter((shard) => !spares.includes(shard)).map((shard) =>
    html("article", `card shard ${colour(shard)}`,
      html("h2", "", span("swatch"), `Shard ${shardName(shard)}`, html("small", "", count(slotCount(shard.slots), "slot"))),
      slotList(shard.slots),
      html("ul", "", shard.nodes.map((node) => nodeRow(node, shard, myself))),
      promiseRow(shard))), sparesCard(spares, myself));
}

// A card for each shard, with a row for each of its nodes.

import { html, show, span } from "./dom.js";
import { bytes, colour, count, short, slotCount, slotRanges } from "./format.js";

const tones = { ok: "good", suspected: "warn", failed: "bad" };

function condition(node) {
  if (node.health !== "ok") return span(`pill ${tones[node.health]}`, node.health);
  if (node.role === "replica") {
    if (node.load?.unlinked) return span("pill warn", "not linked");
    return node.lag > 0 ? `${bytes(node.lag)} behind` : "in sync";
  }
  return node.load ? `${short(node.load.rate)}/s` : "";
}

function holdings(node) {
  if (node.load) return `${count(node.load.keys, "key")} · ${bytes(node.load.memory)}`;
  if (node.health !== "ok") return "";
  return node.troupe ? "no figures yet" : "not a Troupe node";
}

function nodeRow(node, myself) {
  return html("li", { class: "node", title: node.id },
    span(`dot ${tones[node.health]} ${node.role === "master" ? "" : "hollow"}`),
    html("p", "",
      span("", html("b", "", node.name || node.addr), " ", span("quiet", node.role, node.id === myself && ", this node")),
      span("figure", condition(node))),
    html("p", "detail", span("", node.name ? node.addr : node.id.slice(0, 8)), span("figure", holdings(node))));
}

export function showShards({ shards, myself }) {
  show("shards", shards.map((shard, i) =>
    html("article", `card shard ${colour(i)}`,
      html("h2", "", span("swatch"), `Shard ${i + 1}`,
        html("small", { title: count(slotCount(shard.slots), "slot") }, slotRanges(shard.slots) || "no slots")),
      html("ul", "", shard.nodes.map((node) => nodeRow(node, myself))))));
}

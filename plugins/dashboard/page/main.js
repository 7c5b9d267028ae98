// Polls the node, and hands its state to the panels.

import { showActors } from "./actors.js";
import { show } from "./dom.js";
import { clock } from "./format.js";
import { showPlanner } from "./planner.js";
import { showShards } from "./shards.js";
import { showMoves, slotMap } from "./slots.js";
import { showFindings, showHealth, showTotals, showVerdict } from "./summary.js";
import { showTimeline } from "./timeline.js";
import { showCommands, showHottest, trafficChart } from "./traffic.js";

const interval = 1000;
// A hidden tab still shows its title.
const hiddenInterval = 3000;
const patience = 4000;
const outdatedAfter = 5000;

const panels = [
  showHealth, showFindings, showTotals, showPlanner, showShards, slotMap(), showMoves,
  trafficChart(), showCommands, showHottest, showTimeline, showActors,
];

async function fetchState() {
  // Unlike the document's base, location.href has no password in it, which fetch would refuse.
  const response = await fetch(new URL("dashboard/state", location.href), { signal: AbortSignal.timeout(patience) });
  if (!response.ok) throw new Error(`it answers with status ${response.status}`, { cause: response });
  return response.json();
}

function withLookups(state) {
  const nodes = state.shards.flatMap((shard) => shard.nodes);
  const labels = new Map(nodes.map((node) => [node.id, node.name || node.addr]));
  const owners = new Int16Array(16384).fill(-1);
  state.shards.forEach((shard, i) => shard.slots.forEach(([first, last]) => owners.fill(i, first, last + 1)));
  return { ...state, nodes, owners, label: (id) => labels.get(id) ?? id.slice(0, 8) };
}

function setLost(lost) {
  document.body.classList.toggle("lost", lost);
  document.body.classList.remove("outdated");
  document.getElementById("lost").hidden = !lost;
}

let lastHeard;

async function refresh() {
  let state;
  try {
    state = await fetchState();
  } catch (error) {
    const reason = error.cause instanceof Response ? error.message : "it does not answer";
    show("lost", `Lost contact with this node: ${reason}. Still trying.`,
      lastHeard ? ` The page shows the cluster as of ${clock(lastHeard)}.` : "");
    showVerdict("bad", "No contact");
    setLost(true);
    return;
  }
  lastHeard = Date.now();
  setLost(false);
  const cluster = withLookups(state);
  panels.forEach((panel) => panel(cluster));
  document.querySelector("main").hidden = false;
}

function showOutdated(text) {
  if (document.body.classList.contains("lost")) return;
  document.body.classList.add("outdated");
  showVerdict("", text);
}

let timer;
let polling = false;

async function poll() {
  if (polling) return;
  polling = true;
  clearTimeout(timer);
  if (Date.now() - lastHeard > outdatedAfter) showOutdated("Checking");
  try {
    await refresh();
  } finally {
    polling = false;
    timer = setTimeout(poll, document.hidden ? hiddenInterval : interval);
  }
}

// A browser may put a hidden tab to sleep.
document.addEventListener("freeze", () => showOutdated("Paused"));
document.addEventListener("visibilitychange", poll);
poll();

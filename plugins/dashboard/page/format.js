// How figures and names are worded.

const whole = new Intl.NumberFormat("en");
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const threeDigits = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });

export const number = (n) => whole.format(n);
export const short = (n) => compact.format(n);
export const count = (n, noun) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;
export const clock = (time) => new Date(time).toLocaleTimeString("en-GB");
export const exactClock = (time) =>
  new Date(time).toLocaleTimeString("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

function scaled(n, step, units) {
  let unit = 0;
  for (; n >= step && unit < units.length - 1; unit++) n /= step;
  return `${threeDigits.format(n)} ${units[unit]}`;
}

export const bytes = (n) => scaled(n, 1024, ["B", "KiB", "MiB", "GiB", "TiB"]);
export const duration = (nanoseconds) => scaled(nanoseconds, 1000, ["ns", "µs", "ms", "s"]);

export const slotCount = (ranges) => ranges.reduce((sum, [first, last]) => sum + last - first + 1, 0);

export const slotRange = ([first, last]) => (first === last ? `${first}` : `${first}–${last}`);

// largest splits ranges into the n largest and the rest, each in order.
export function largest(ranges, n) {
  const kept = new Set(ranges.toSorted((a, b) => slotCount([b]) - slotCount([a])).slice(0, n));
  return [ranges.filter((range) => kept.has(range)), ranges.filter((range) => !kept.has(range))];
}

export function slots(ranges) {
  if (ranges.length === 0) return "no slots";
  const [listed, rest] = largest(ranges, 4);
  return `${slotCount(ranges) === 1 ? "slot" : "slots"} ${listed.map(slotRange).join(", ")}` +
    (rest.length > 0 ? ` and ${number(slotCount(rest))} more` : "");
}

// A shard is named by the start of its id, which no move, failover or restart changes.
export const shardName = (shard) => shard.id.slice(0, 6);
export const colour = (shard) => (shard ? `hue${shard.hue}` : "unowned");

export const unknown = "–";

export const isSpare = (shard) => shard.slots.length === 0 && shard.nodes.length === 1;

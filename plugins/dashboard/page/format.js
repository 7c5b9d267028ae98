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

export function slotRanges(ranges) {
  const most = 2;
  const listed = ranges.slice(0, most).map(([first, last]) => (first === last ? first : `${first}–${last}`));
  return listed.join(", ") + (ranges.length > most ? ` and ${number(slotCount(ranges.slice(most)))} more` : "");
}

export const slots = (ranges) => `${slotCount(ranges) === 1 ? "slot" : "slots"} ${slotRanges(ranges)}`;

export const colour = (shardIndex) => (shardIndex < 0 ? "unowned" : `hue${shardIndex % 8}`);

// Numbers as people like to read them. All times are in ns.
/* exported clamp, formatCount, counted, formatPercent, formatDuration, formatAmount, formatBytes,
   formatExactTime, formatExactLength, withMicroSign, parseQuantity, timeTicks */

const TIME_UNITS = ["ns", "\u00b5s", "ms", "s"];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

const formatCount = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function formatPercent(share) {
  return share > 0 && share < 0.0005 ? "under 0.1 %" : `${(100 * share).toFixed(1)} %`;
}

// Each of the units is a thousand times the one before it.
function withUnit(value, units) {
  let unit = 0;
  for (; Math.abs(value) >= 999.5 && unit < units.length - 1; ++unit) value /= 1000;
  const rounded = Math.abs(value) >= 1000 ? Math.round(value) : Number(value.toPrecision(3));
  return `${rounded} ${units[unit]}`.trim();
}

const formatDuration = (ns) => withUnit(ns, TIME_UNITS);
const formatAmount = (value) => withUnit(value, ["", "k", "M", "G", "T", "P"]);
const formatBytes = (value) => withUnit(value, ["B", "kB", "MB", "GB", "TB"]);

// Returns the index in TIME_UNITS of the largest unit that is at most this time.
function timeUnitOf(ns) {
  return clamp(Math.floor(Math.log10(Math.max(ns, 1)) / 3), 0, TIME_UNITS.length - 1);
}

function formatExactTime(ns) {
  const unit = timeUnitOf(ns);
  return `${(ns / 1000 ** unit).toFixed(3 * unit)} ${TIME_UNITS[unit]}`;
}

function formatExactLength(ns) {
  return Math.abs(ns) < 1000 ? `${ns} ns` : `${formatDuration(ns)} (${formatCount(ns)} ns)`;
}

// The text report keeps to ASCII.
const withMicroSign = (text) => text.replace(/(\d) us\b/g, "$1 \u00b5s");

// Reads a number as the text report prints it, such as "1,234", "12.5 ms" or "3.2 GB/s". Returns
// -Infinity for a cell that has none.
function parseQuantity(text) {
  const match = /^(-?[\d.]+(?:e[-+]?\d+)?) ?(ns|us|ms|[kMGTP])?/.exec(text.replaceAll(",", ""));
  const factors = {ns: 1e-9, us: 1e-6, ms: 1e-3, k: 1e3, M: 1e6, G: 1e9, T: 1e12, P: 1e15};
  return match ? Number(match[1]) * (factors[match[2]] ?? 1) : -Infinity;
}

// Returns at most `most` round times between start and end, each with a label. If those would need
// many digits, the first is whole and the others count from it.
function timeTicks(start, end, most) {
  const least = Math.max((end - start) / Math.max(most, 1), 1);
  const power = 10 ** Math.floor(Math.log10(least));
  const step = [1, 2, 5, 10].map((factor) => factor * power).find((size) => size >= least);
  const inUnit = (ns, unit) => {
    const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(step)));
    return `${(ns / 1000 ** unit).toFixed(decimals)} ${TIME_UNITS[unit]}`;
  };
  const first = Math.ceil(start / step) * step;
  const ticks = [];
  for (let time = first; time < end; time += step) {
    const isRelative = time > first && end > 5000 * step;
    const label =
      isRelative ? `+${formatDuration(time - first)}` : inUnit(time, timeUnitOf(end - 1));
    ticks.push({time, label: time === 0 ? "0" : label});
  }
  return ticks;
}

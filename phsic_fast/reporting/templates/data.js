// What the page holds, and the words for it.

const bytesOf = text => {
  const letters = atob(text), bytes = new Uint8Array(letters.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = letters.charCodeAt(at);
  return bytes;
};
const packed = new Blob([bytesOf(root.querySelector(".data").textContent)]).stream();
const data = await new Response(packed.pipeThrough(new DecompressionStream("gzip"))).json();
const { columns, pairs } = data;

const held = root.querySelector(".sample");
const sampleRows = Number(held.dataset.rows), isFine = held.dataset.bytes === "2";
const codes = new (isFine ? Uint16Array : Uint8Array)(bytesOf(held.textContent).buffer);
columns.forEach((column, at) => { column.at = at; });
columns.filter(column => column.sampled).forEach((column, at) => { column.start = at * sampleRows; });
data.modules.forEach((members, number) => members.forEach(at => { columns[at].module = number; }));

const range = length => Array.from({ length }, (_, at) => at);
const sum = values => values.reduce((total, value) => total + value, 0);
const ascending = values => Float64Array.from(values).sort();
const quantile = (sorted, share) => {
  const at = share * (sorted.length - 1);
  return sorted[Math.floor(at)] / 2 + sorted[Math.ceil(at)] / 2;
};

/** A scale that is linear for a unit of 0, and else logarithmic beyond that unit. */
const scaleOf = unit => ({
  unit,
  to: value => unit ? Math.asinh(value / unit) : value,
  from: place => unit ? unit * Math.sinh(place) : place,
});

const sampledAxis = column => column.sampled === true ? column.axis : column.sampled;

/** Undo `columns.coded`. A category has the numbers of its levels. */
function sampleOf(column) {
  const [low, high, unit] = sampledAxis(column), scale = scaleOf(unit);
  return Array.from(codes.subarray(column.start, column.start + sampleRows), code => {
    const share = isFine ? (code - 256) / (65535 - 256) : (code - 0.5) / 255;
    const value = scale.from(scale.to(low) * (1 - share) + scale.to(high) * share);
    return !code ? NaN : column.levels ? Math.round(value) : value;
  });
}

/** Return the sample's rows that have all values, with the last column `lag` rows later. */
function rowsOf(some, lag) {
  const samples = some.map(sampleOf), positions = data.positions?.slice(0, sampleRows);
  if (lag) {
    const rows = new Map(positions.map((position, row) => [position, row])), last = samples.pop();
    samples.push(positions.map(position => last[rows.get(position + lag)] ?? NaN));
  }
  const kept = range(sampleRows).filter(row => samples.every(values => !isNaN(values[row])));
  return samples.map(values => kept.map(row => values[row]));
}

const NO_RELATION = data.shapes.length - 1, NO_SPEARMAN = 2000;
const everyPair = range(pairs.x.length);
const isSignificant = at => pairs.shape[at] !== NO_RELATION;
const strongestFirst = (a, b) => pairs.association[b] - pairs.association[a] || a - b;

function pairOf(at) {
  const [phrase, sentence, isMutual] = data.shapes[pairs.shape[at]], q = 10 ** (pairs.q[at] / 1000);
  const association = pairs.association[at] / 1000, firstAbove = (value, words) => words.find(([most]) => value < most)[1];
  return {
    at, phrase, sentence, isMutual, association, q,
    x: columns[pairs.x[at]], y: columns[pairs.y[at]], n: pairs.n[at], lag: pairs.lag[at],
    spearman: pairs.spearman[at] === NO_SPEARMAN ? null : pairs.spearman[at] / 1000,
    repeat: data.reasons[pairs.repeat[at]],
    strength: firstAbove(association, [[0.295, "weak"], [0.495, "moderate"], [0.795, "strong"], [Infinity, "very strong"]]),
    sureness: !isSignificant(at) ? "could be chance" : firstAbove(q, [[0.001, "very sure"], [0.01, "sure"], [Infinity, "fairly sure"]]),
  };
}

const whole = new Intl.NumberFormat("en").format;
const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;
const lagText = lag => `${counted(Math.abs(lag), "row")} ${lag > 0 ? "later" : "earlier"}`;

/** Write a power of ten from thousandths of its logarithm, as it may be too small for a number. */
function powerText(log, digits) {
  if (log > -3000) return String(Number((10 ** (log / 1000)).toPrecision(digits)));
  const exponent = Math.floor(log / 1000);
  const [lead, carry] = (10 ** (log / 1000 - exponent)).toExponential(digits - 1).split("e");
  return `${lead}e${exponent + Number(carry)}`;
}

function valueText(value, kind) {
  if (kind === "date") return new Date(value * 864e5).toISOString().slice(0, -8).replace("T00:00", "").replace("T", " ");
  const size = Math.abs(value), notation = size && (size < 1e-4 || size >= 1e15) ? "scientific" : "standard";
  return value.toLocaleString("en", { notation, maximumSignificantDigits: 12, useGrouping: size >= 1e4 });
}

/** Make a test of names, which ignores case and accents and takes the words in any order. */
function matcher(query) {
  const plain = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const words = plain(query).split(/\s+/);
  const matches = (...some) => words.every(word => some.some(column => (column.plain ??= plain(column.name)).includes(word)));
  return Object.assign(matches, { isExact: column => column.plain === words.join(" ").trim() });
}

/** Text is only ever added as text. */
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}
const withClass = (tag, className, ...children) => element(tag, { className }, ...children);
const nameOf = column => element("bdi", {}, column.name.split(/(?<=_)/).map((part, at) => [at > 0 && element("wbr"), part]));
const linkTo = column => element("a", { href: `#column-${column.at}` }, nameOf(column));
const quiet = (...children) => withClass("p", "quiet", ...children);

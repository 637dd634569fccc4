// Pairs as cards and in lists.

const PAGE = 50;
const button = (text, onclick) => element("button", { type: "button", onclick }, text);
const widthIn = (node, most) => Math.min(Math.max(node.clientWidth - 26, 260), most);

/** Show a long list in pages. */
function paged(className, items, show, size = PAGE) {
  const list = withClass("ul", className), count = withClass("span", "quiet"), more = button("Show more", () => {
    add(4 * size).querySelector("a, summary").focus();
  });
  function add(step) {
    const added = items.slice(list.children.length, list.children.length + step).map(item => element("li", {}, show(item)));
    list.append(...added);
    count.textContent = `${whole(list.children.length)} of ${whole(items.length)} shown `;
    count.hidden = more.hidden = list.children.length === items.length;
    return added[0];
  }
  add(size);
  return [list, element("p", {}, count, more)];
}

/** Fill a fold when it first opens. */
function fold(className, summary, fill) {
  const details = withClass("details", className, element("summary", {}, summary));
  details.addEventListener("toggle", () => details.append(withClass("div", "inside", fill(details))), { once: true });
  return details;
}

function sentenceOf(pair) {
  const named = side => [linkTo(pair[side]), side === "y" && pair.lag ? ` (${lagText(pair.lag)})` : ""];
  return pair.sentence.split(/\{([xy])\}/).map((part, at) => at % 2 ? named(part) : part);
}

function figuresOf(pair) {
  const interval = data.intervals[pair.at]?.map(end => end.toFixed(2)).join(" to ");
  const q = pairs.q[pair.at] < -300e3 ? "<\u00a01e-300" : powerText(pairs.q[pair.at], 2);
  return withClass("p", "figures", element("strong", {}, `${pair.strength}, ${pair.sureness}. `),
    `Association ${pair.association.toFixed(2)}`, interval && ` (95%: ${interval})`,
    pair.spearman !== null && `, Spearman ${pair.spearman.toFixed(2)}`, `, q\u00a0${q}, ${counted(pair.n, "row")}.`);
}

/** A log scale can straighten the very bend that the words describe, so a strong bend starts without one. */
function pictureBox(pair, width) {
  const axes = [pair.x, pair.y].map(column => column.sampled ? sampledAxis(column) : []);
  const isCramped = !pair.x.parts && axes.some(([, , , flag]) => flag), isBent = /levels off|faster/.test(pair.phrase) && pair.association > 0.5;
  const box = element("div"), draw = () => box.replaceChildren(element("div", {}, pictureOf(pair, width, choice.checked)));
  const choice = element("input", { type: "checkbox", checked: isCramped && !isBent, onchange: draw });
  draw();
  return [box, isCramped && withClass("label", "quiet", choice, " Log scale")];
}

function cardOf(at, width) {
  const pair = pairOf(at);
  return withClass("article", "card", element("h3", {}, sentenceOf(pair)), figuresOf(pair), pictureBox(pair, width));
}

function detailOf(pair, details) {
  const width = widthIn(details, 520), isSeries = column => data.time && column.kind === "number";
  const series = [pair.y, pair.x].filter(isSeries).map(column => overTime(column, width));
  return [element("h3", {}, sentenceOf(pair)), figuresOf(pair),
    withClass("div", "beside", element("div", {}, pictureBox(pair, width)), series.length > 0 && element("div", {}, series))];
}

/** In the view of a `column`, a row names only its partner. */
function rowOf(at, column) {
  const pair = pairOf(at), isResponse = pair.y === column, bar = withClass("span", "bar");
  bar.style.setProperty("--share", `${100 * pair.association}%`);
  const names = column ? nameOf(isResponse ? pair.x : pair.y) : [nameOf(pair.y), withClass("span", "quiet", " against "), nameOf(pair.x)];
  const order = column && !pair.isMutual && (isResponse ? "this column, as that one rises" : "as this column rises");
  const shift = pair.lag && lagText(isResponse ? -pair.lag : pair.lag);
  const notes = [pair.repeat, order, shift].filter(Boolean).join("; ");
  return fold("pair", [
    withClass("span", "names", names),
    withClass("span", "phrase", pair.phrase, notes && withClass("small", "quiet", ` (${notes})`)),
    withClass("span", "strength", bar, `${pair.association.toFixed(2)} ${pair.strength}`),
    withClass("span", "sureness", pair.sureness),
  ], details => detailOf(pair, details));
}

const listOf = (chosen, column) => paged("pairs", chosen, at => rowOf(at, column));

function foldedList(chosen, column) {
  const reasons = [...new Set(chosen.map(at => pairs.repeat[at]))].sort().map(code => data.reasons[code]);
  const summary = `${counted(chosen.length, "pair")} folded away: ${reasons.join("; ")}`;
  return chosen.length > 0 && fold("folded", summary, () => listOf(chosen, column));
}

/** Save the pairs. As on the command line, a name that a spreadsheet would run gains a quote. */
function saveButton(chosen) {
  const cell = text => `"${(/^\s*[=+\-@＝＋－＠]/.test(text) ? `'${text}` : text).replaceAll('"', '""')}"`;
  const line = at => {
    const pair = pairOf(at), logs = [pairs.p[at], pairs.q[at]].map(log => powerText(log, 3));
    const numbers = [pair.association, pair.spearman, ...logs, pair.n, ...data.positions ? [pair.lag] : []];
    return `${[...[pair.x.name, pair.y.name, pair.phrase, pair.repeat].map(cell), ...numbers].join()}\n`;
  };
  return chosen.length > 0 && button(`Save ${counted(chosen.length, "pair")} as CSV`, () => {
    const header = `\ufeffx,y,shape,folded,association,spearman,pvalue,qvalue,n${data.positions ? ",lag" : ""}\n`;
    const href = URL.createObjectURL(new Blob([header + chosen.map(line).join("")], { type: "text/csv" }));
    element("a", { href, download: "pairs.csv" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60e3);
  });
}

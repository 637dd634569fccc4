// The views, and the way from one to another.

const [main, view, overview, finder] = ["main", ".view", ".overview", ".find"].map(name => root.querySelector(name));
const significant = everyPair.filter(isSignificant);
const isHeldWhole = data.isWhole && significant.length === data.significant;
const heading = (...text) => element("h2", { tabIndex: -1 }, ...text);
const byRepeat = chosen => [chosen.filter(at => !pairs.repeat[at]), chosen.filter(at => pairs.repeat[at])];

function findings() {
  const across = Math.max(Math.floor((main.clientWidth + 16) / 320), 1);
  const width = Math.min(Math.max(Math.floor((main.clientWidth + 16) / across) - 42, 260), 520);
  const cards = (title, text, chosen) => chosen.length > 0 && element("section", {},
    heading(title), quiet(text), withClass("div", "grid", chosen.map(at => cardOf(at, width))));
  return [
    cards("Leading findings", "Strong, clear pairs, of as many different columns as possible. Choose a name for all that goes with it.", data.leading),
    foldedList(byRepeat(significant)[1].sort(strongestFirst)),
    cards("More that correlation misses", "Curves, waves and funnels, of which Spearman’s correlation shows under half.", data.missed),
  ];
}

function partnersText(column) {
  if (column.leftOut) return `not screened: ${column.leftOut}`;
  if (data.isWhole) return column.partners ? counted(column.partners, "partner") : `no significant partner${column.metOnly ? ` in ${column.metOnly}` : ""}`;
  return column.partners ? `at least ${counted(column.partners, "partner")}` : "partners not yet known";
}

function columnsView() {
  const matches = matcher(finder.value), found = columns.filter(column => matches(column));
  found.sort((a, b) => matches.isExact(b) - matches.isExact(a));
  return [
    heading(finder.value.trim() ? `${whole(found.length)} of ${counted(columns.length, "column")}` : counted(columns.length, "column")),
    paged("columns", found, column => [linkTo(column), withClass("span", "quiet", partnersText(column))], 2 * PAGE),
  ];
}

function profileOf(column) {
  if (column.parts) return element("p", {}, "A target of several columns: ", column.parts.map((at, k) => [k ? ", " : "", linkTo(columns[at])]), ".");
  if (!column.counts) return null;
  const present = sum(column.counts), missing = data.rows - present, text = value => valueText(value, column.kind);
  const share = Number((100 * missing / data.rows).toPrecision(missing > data.rows / 2 ? 3 : 2));
  const values = column.levels ? "" : ` They run from ${text(column.axis[0])} to ${text(column.axis[1])}, with a median of ${text(column.median)}.`;
  const width = widthIn(main, 520), isSeries = data.time && column.kind === "number" && column.sampled;
  return [
    element("p", {}, `${counted(present, "value")}, and ${missing ? `${whole(missing)} missing (${share}%)` : "none missing"}.`, present > 0 && values),
    present > 0 && withClass("div", "beside", distribution(column, width), isSeries && overTime(column, width)),
  ];
}

/** Say what a column's list may lack. */
function limitOf(column, shown) {
  const advice = " To list them all, screen with this column as the target.";
  if (!data.isWhole && !column.isLandmark) return `This page compares it with only some of the columns, so it may have other and stronger partners.${advice}`;
  if (shown < column.partners) return `Only ${whole(shown)} of them fit in this page, the surest included.${advice}`;
  if (!data.isWhole) return `The faintest may be missing, as this page does not count every pair.${advice}`;
  return column.metOnly && `It was compared only with ${column.metOnly}.`;
}

function columnView(column) {
  const partners = significant.filter(at => pairs.x[at] === column.at || pairs.y[at] === column.at).sort(strongestFirst);
  const module = column.module !== undefined && element("p", {}, "It is in ", element("a", { href: `#module-${column.module}` }, `module ${column.module}`), ".");
  const top = [heading(nameOf(column)), profileOf(column), module];
  if (column.leftOut) return [top, withClass("p", "warning", `This column was not screened: ${column.leftOut}.`)];
  const list = element("div"), saver = element("span"), limit = limitOf(column, partners.length), text = partnersText(column);
  const filter = element("input", { type: "search", placeholder: "Filter its partners", ariaLabel: "Filter its partners", oninput: fill });
  function fill() {
    const matches = matcher(filter.value), chosen = partners.filter(at => matches(columns[pairs.x[at] + pairs.y[at] - column.at]));
    const [plain, repeats] = byRepeat(chosen), folded = foldedList(repeats, column);
    if (folded) folded.open = !plain.length || Boolean(filter.value);
    const none = limit ? "None in this page matches, but the list is not whole." : "No significant partner matches.";
    list.replaceChildren(element("div", {}, folded, listOf(plain, column), !chosen.length && quiet(none)));
    saver.replaceChildren(saveButton(chosen) || "");
  }
  if (partners.length) fill();
  return [
    top, withClass("h3", "partners", text[0].toUpperCase() + text.slice(1), partners.length > 1 && ", strongest first"),
    limit && withClass("p", "warning", limit),
    partners.length > 0 && withClass("div", "tools", partners.length > 8 && filter, saver, withClass("span", "quiet", "Choose a row for its picture.")), list,
  ];
}

function pairsView() {
  const missed = at => pairs.association[at] - Math.abs(pairs.spearman[at]);
  const orders = {
    "Strongest first": () => [...significant].sort(strongestFirst),
    "Surest first": () => significant,
    "What correlation misses first": () => [...significant].sort((a, b) => missed(b) - missed(a)),
    "The screen’s own list": () => data.listed,
  };
  const filter = element("input", { type: "search", placeholder: "Filter by names", ariaLabel: "Filter by names", oninput: fill });
  const order = element("select", { ariaLabel: "Order", onchange: sort }, Object.keys(orders).map(name => element("option", {}, name)));
  const list = element("div");
  let sorted;
  function sort() {
    sorted = orders[order.value]();
    fill();
  }
  function fill() {
    const matches = matcher(filter.value), isOwn = sorted === data.listed;
    const chosen = filter.value ? sorted.filter(at => matches(columns[pairs.x[at]], columns[pairs.y[at]])) : sorted;
    const [plain, repeats] = isOwn ? [chosen, []] : byRepeat(chosen);
    const limit = isOwn ? `The screen listed ${counted(data.listLength, "pair")}${sorted.length < data.listLength ? `, and these are the first ${whole(sorted.length)}` : ""}. A pair that is not here may still be significant.`
      : !isHeldWhole && `This page holds only ${whole(significant.length)} of the significant pairs. One that is not here may still be significant.`;
    const count = `${counted(chosen.length, isOwn ? "pair" : "significant pair")}${chosen.length ? ". Choose a row for its picture." : "."}`;
    list.replaceChildren(element("div", {}, limit && withClass("p", "warning", limit),
      withClass("div", "tools", element("output", {}, count), saveButton(chosen)), foldedList(repeats), listOf(plain)));
  }
  if (!significant.length) order.selectedIndex = order.length - 1;
  sort();
  return [heading("Pairs"), withClass("div", "tools", filter, order), list];
}

function moduleOf(number) {
  const members = data.modules[number].map(at => columns[at]);
  const summary = [element("strong", {}, `Module ${number}`), `: ${counted(members.length, "column")} around its hub, `, nameOf(members[0])];
  return fold("module", summary, () => paged("members", members, column => [linkTo(column), column === members[0] && " (hub)"], 6 * PAGE));
}

function modulesView(number) {
  const alone = columns.filter(column => "partners" in column && column.module === undefined).length;
  const text = ["A module is a set of columns that are each other’s nearest partners. Open one for its members, the most central first.",
    alone > 0 && ` ${counted(alone, "screened column")} ${alone === 1 ? "is" : "are"} in none.`,
    !isHeldWhole && " These come from the pairs that this page holds, so they are rough."];
  if (number === undefined) return [heading(counted(data.modules.length, "module")), quiet(text), paged("modules", range(data.modules.length), moduleOf)];
  return [heading(`Module ${number} of ${whole(data.modules.length)}`), Object.assign(moduleOf(number), { open: true })];
}

function show(route) {
  const [, name, number] = /^#(\w+)(?:-(\d+))?$/.exec(route) ?? [];
  const views = {
    columns: columnsView, pairs: pairsView, modules: modulesView,
    column: columns[number] && (() => columnView(columns[number])),
    module: data.modules[number] && (() => modulesView(Number(number))),
  };
  const make = Object.hasOwn(views, name) && views[name], cards = overview.querySelector(".findings");
  overview.hidden = Boolean(make);
  view.replaceChildren(make ? element("div", {}, make()) : "");
  if (!make && !cards.children.length) cards.append(element("div", {}, findings()));
  for (const link of root.querySelectorAll("nav a")) link.ariaCurrent = link.hash.startsWith(`#${make ? name : "findings"}`) ? "page" : null;
}

// Inside a notebook, the address and its history are not ours.
const ownsAddress = window.top === window && root.parentNode === document.body;
let current = ownsAddress ? location.hash : "";

function go(route) {
  if (ownsAddress && route !== current) history.pushState(null, "", route);
  show(current = route);
}

root.addEventListener("click", event => {
  const link = event.target.closest("a[href^='#']");
  if (!link || (ownsAddress && (event.ctrlKey || event.metaKey))) return;
  event.preventDefault();
  event.stopPropagation();
  finder.value = "";
  go(link.getAttribute("href"));
  (overview.hidden ? view : overview).querySelector("h2").focus({ preventScroll: true });
  if (root.getBoundingClientRect().top < 0) root.scrollIntoView();
});
finder.addEventListener("input", () => go("#columns"));
finder.addEventListener("keydown", event => {
  const first = view.querySelector(".columns a");
  if (event.key === "Enter") first?.click();
  if (event.key === "ArrowDown") first?.focus();
});
if (ownsAddress) addEventListener("popstate", () => show(current = location.hash));
root.querySelector("nav a[href='#modules']").hidden = !data.modules.length;
show(current);

// Pictures, drawn by Bokeh. It reads some strings as TeX, so it only gets `PlainText`.

const BLUE = "#2a6fb0", PALE = "#bcd6ee", ORANGE = "#d95f02";
const ZOOM = Math.max(2 / devicePixelRatio, 1); // so that print is sharp too
const MOST_CELLS = 8, TIME_SLICES = 120;
const stage = root.appendChild(withClass("div", "stage"));
Bokeh.logger.set_level("warn");
let drawing = Promise.resolve();

/** An axis has `to`, which places a value between `start` and `end`, and ticks by their place. */
function numberAxis(values, kind, unit, count) {
  const scale = scaleOf(unit), sorted = ascending(values), [low, high] = [sorted[0], sorted.at(-1)];
  const [first, last] = [scale.to(low), scale.to(high)], length = last / 2 - first / 2 || 1;
  const to = value => (scale.to(value) / 2 - first / 2) / length;
  const ticks = kind === "date" ? dateTicks(low, high, count) : numberTicks(low, high, unit, count);
  return { to, start: -0.04, end: 1.04, ticks: ticks.map(([value, text]) => [to(value), text]) };
}

function numberTicks(low, high, unit, count) {
  let values = low < high ? new Bokeh.BasicTicker({ desired_num_ticks: count }).get_ticks_no_defaults(low, high, 0, count).major : [low];
  if (unit) {
    const least = Math.ceil(Math.log10(unit)), most = Math.floor(Math.log10(Math.max(high, -low)));
    const decades = (most - least + 1) * (low < 0 ? 2 : 1), step = Math.ceil(decades / count);
    const powers = range(Math.ceil((most - least + 1) / step)).map(at => 10 ** (most - at * step));
    const sizes = decades < 3 ? powers.flatMap(power => [power, 3 * power]) : powers;
    values = [0, ...sizes, ...sizes.map(size => -size)];
  }
  values = values.filter(value => value >= low && value <= high);
  const compact = value => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 4 });
  const isCompact = Math.max(high, -low) >= 1e4 && Math.max(high, -low) < Math.min(1e15, 20 * (high - low));
  return values.map(value => [value, isCompact && Math.abs(value) >= 1 ? compact(value) : valueText(value)]);
}

function dateTicks(low, high, count) {
  if (low === high) return [[low, valueText(low, "date")]];
  const times = new Bokeh.DatetimeTicker().get_ticks_no_defaults(low * 864e5, high * 864e5, 0, count - 1).major;
  const days = times.map(time => time / 864e5).filter(day => day >= low && day <= high);
  let texts = days.map(day => valueText(day, "date"));
  for (const ending of ["-01", "-01"]) {
    if (texts.every(text => text.endsWith(ending))) texts = texts.map(text => text.slice(0, -3));
  }
  return days.map((day, at) => [day, texts[at]]).filter((_, at) => days.length <= count || at % 2 === 0);
}

function levelAxis(names, width) {
  const most = Math.round(width / 18), letters = name => [...name];
  const short = name => letters(name).length <= most ? name : `${letters(name).slice(0, most - 6).join("")}…${letters(name).slice(-5).join("")}`;
  return { start: names.length - 0.4, end: -0.6, ticks: names.map((name, at) => [at, short(name)]), isPlain: true };
}

/** Return a canvas at once, and fill it in its turn. Unlike a live plot, it fits any window or paper. */
function chart(width, height, x, y, draw) {
  const canvas = element("canvas", { width, height, role: "img", ariaLabel: "A chart", ariaBusy: "true" });
  canvas.style.width = `${width}px`;
  drawing = drawing.then(async () => {
    await new Promise(resume => setTimeout(resume));
    const [x_range, y_range] = [x, y].map(({ start, end }) => new Bokeh.Range1d({ start, end }));
    const plot = Bokeh.Plotting.figure({
      width: Math.round(ZOOM * width), height: Math.round(ZOOM * height), x_range, y_range,
      tools: [], toolbar_location: null, outline_line_color: null,
      min_border: Math.round(6 * ZOOM), min_border_left: Math.round(44 * ZOOM), min_border_right: Math.round(24 * ZOOM),
    });
    for (const [side, axis, grid] of [[x, plot.xaxes[0], plot.xgrids[0]], [y, plot.yaxes[0], plot.ygrids[0]]]) {
      const ticker = new Bokeh.FixedTicker({ ticks: side.ticks.map(([place]) => place) });
      axis.setv({
        ticker, axis_line_color: null, major_tick_line_color: null, major_label_text_font_size: `${11.5 * ZOOM}px`,
        major_label_overrides: new Map(side.ticks.map(([place, text]) => [place, new Bokeh.PlainText({ text })])),
      });
      grid.setv({ ticker, visible: !side.isPlain, grid_line_width: ZOOM });
    }
    draw(plot);
    const view = await Bokeh.Plotting.show(plot, stage);
    await view.ready;
    const drawn = view.export("png").canvas;
    Object.assign(canvas, { width: drawn.width, height: drawn.height, ariaBusy: null });
    canvas.getContext("2d").drawImage(drawn, 0, 0);
    view.remove();
  }).catch(reportError);
  return canvas;
}

/** Titles are outside the canvas, where a long name can wrap. */
function titled(above, picture, below) {
  return withClass("div", "chart", above && withClass("div", "above", "↑\u00a0", above), picture, below && withClass("div", "below", below, "\u00a0→"));
}

function titleOf(column, ...notes) {
  const text = [data.areAdjusted && column.kind === "number" && "adjusted", ...notes].filter(Boolean).join(", ");
  return [nameOf(column), text && ` (${text})`];
}

const tickCount = width => Math.max(Math.round(width / 85), 3);
const logNote = unit => unit && "log scale";
const dots = count => ({ size: ZOOM * Math.min(Math.max(95 / Math.sqrt(count), 2.6), 6), line_color: null, fill_alpha: count > 1000 ? 0.35 : 0.6 });

function slices(xs, ys, count, share) {
  const order = range(xs.length).sort((a, b) => xs[a] - xs[b]), parts = [[]];
  for (const row of order) {
    const part = parts.at(-1), isFull = part.length >= xs.length / count && xs[row] > xs[part.at(-1)];
    if (isFull) parts.push([row]); else part.push(row);
  }
  const large = parts.filter(part => part.length >= xs.length / count / 2);
  return [[xs, 0.5], [ys, share]].map(([values, at]) => large.map(part => quantile(ascending(part.map(row => values[row])), at)));
}

function scatter({ x, y, notes, isSpread }, [xs, ys], [xUnit, yUnit], width) {
  const across = numberAxis(xs, x.kind, xUnit, tickCount(width)), up = numberAxis(ys, y.kind, yUnit, 5);
  const [left, top] = [xs.map(across.to), ys.map(up.to)];
  const picture = chart(width, Math.round(Math.min(0.66 * width, 340)), across, up, plot => {
    plot.scatter(left, top, { fill_color: BLUE, ...dots(xs.length) });
    const count = Math.min(Math.floor(Math.sqrt(xs.length) / 1.4), 16);
    for (const share of count < 4 ? [] : isSpread ? [0.1, 0.9] : [0.5]) {
      plot.line(...slices(left, top, count, share), { line_color: ORANGE, line_width: 2 * ZOOM });
    }
  });
  return titled(titleOf(y, logNote(yUnit), notes[1]), picture, titleOf(x, logNote(xUnit), notes[0]));
}

function boxes({ x, y, notes }, [levels, values], [, unit], width) {
  const axis = numberAxis(values, y.kind, unit, tickCount(0.75 * width));
  const groups = x.levels.map((name, level) => ({ name, places: ascending(values.filter((_, row) => levels[row] === level).map(axis.to)) }))
    .filter(group => group.places.length);
  if (x.kind === "category") groups.sort((a, b) => quantile(b.places, 0.5) - quantile(a.places, 0.5));
  else groups.reverse();
  const at = range(groups.length), ends = share => groups.map(group => quantile(group.places, share));
  const shifted = step => at.map(place => place + step);
  const picture = chart(width, Math.max(19 * groups.length + 40, 170), axis, levelAxis(groups.map(group => group.name), width), plot => {
    plot.segment(ends(0.05), at, ends(0.95), at, { line_color: BLUE, line_width: ZOOM });
    plot.quad(ends(0.25), ends(0.75), shifted(-0.32), shifted(0.32), { fill_color: PALE, line_color: BLUE, line_width: ZOOM });
    plot.segment(ends(0.5), shifted(-0.32), ends(0.5), shifted(0.32), { line_color: ORANGE, line_width: 2.5 * ZOOM });
  });
  return titled(titleOf(x, notes[0]), picture, titleOf(y, logNote(unit), notes[1]));
}

/** A table of counts, blue where rows are more than chance would give, and orange where fewer. */
function crossTable({ x, y, notes }, samples) {
  const [across, down] = [x, y].map(({ levels }) => levels.length > MOST_CELLS ? [...levels.slice(0, MOST_CELLS - 1), "(others)"] : levels);
  const counts = down.map(() => across.map(() => 0)), rows = samples[0].length;
  for (const row of range(rows)) counts[Math.min(samples[1][row], MOST_CELLS - 1)][Math.min(samples[0][row], MOST_CELLS - 1)]++;
  const totals = across.map((_, at) => sum(counts.map(line => line[at])));
  const cell = (count, expected) => {
    const node = element("td", {}, whole(count)), excess = (count - expected) / (count + expected + 3);
    node.style.background = `rgb(${excess > 0 ? "42 111 176" : "217 95 2"} / ${Math.min(Math.abs(excess) * (excess > 0 ? 1.2 : 0.3), 0.55)})`;
    return node;
  };
  const header = (name, scope) => element("th", { scope }, element("bdi", {}, name));
  const lines = counts.map((line, at) => element("tr", {}, header(down[at], "row"),
    line.map((count, k) => cell(count, sum(line) * totals[k] / rows))));
  const table = withClass("table", across.join().length > 30 ? "counts crowded" : "counts",
    y.kind === "ordered" ? lines.reverse() : lines,
    element("tr", {}, element("td"), across.map(name => header(name, "col"))));
  return [titled(titleOf(y, notes[1]), table, titleOf(x, notes[0])), quiet("Blue cells have more rows than chance would give.")];
}

/** Place the rows by two columns of a target, and colour them by its partner. */
function map(parts, shade, [xs, ys, values], width) {
  const jittered = (column, places) => column.levels ? places.map((place, row) => place + (row * 0.618 + places[0]) % 0.6 - 0.3) : places;
  const [left, top] = [jittered(parts[0], xs), jittered(parts[1], ys)];
  const [across, up] = [left, top].map((places, side) => {
    const axis = numberAxis(places, parts[side].kind, 0, 4), levels = parts[side].levels;
    return levels ? { ...axis, ticks: levelAxis(levels, width / 2).ticks.map(([at, name]) => [axis.to(at), name]) } : axis;
  });
  const sorted = ascending(new Set(values)), { Viridis256, Category20_20 } = Bokeh.Palettes;
  const ranks = new Map(Array.from(sorted, (value, rank) => [value, rank / Math.max(sorted.length - 1, 1)]));
  const colour = value => shade.kind === "category" ? Category20_20[2 * value % 20 + Math.floor(value / 10)] : Viridis256[Math.round(240 * (1 - ranks.get(value)))];
  const picture = chart(width, Math.round(Math.min(0.8 * width, 400)), across, up, plot => {
    plot.scatter(left.map(across.to), top.map(up.to), { fill_color: values.map(colour), ...dots(xs.length), fill_alpha: 0.9 });
  });
  const shown = shade.levels ? [...sorted] : [0, 0.5, 1].map(share => sorted[Math.floor(share * (sorted.length - 1))]);
  const key = shown.map(value => {
    const dot = element("span", {}, " ● ");
    dot.style.color = `#${(colour(value) >>> 8).toString(16).padStart(6, "0")}`;
    return [dot, element("bdi", {}, shade.levels?.[value] ?? valueText(shade.kind === "date" ? value : Number(value.toPrecision(2)), shade.kind))];
  });
  return [titled(titleOf(parts[1]), picture, titleOf(parts[0])), quiet(titleOf(shade), ":", key)];
}

/** Draw means over stretches of time, as every row of a long series would be solid ink. */
function overTime(column, width) {
  const { name, kind, values: times } = data.time, values = sampleOf(column);
  const rows = range(sampleRows).filter(row => !isNaN(values[row]) && times[row] !== null);
  if (rows.length < 2) return null;
  const axis = numberAxis(times.slice(0, sampleRows).filter(time => time !== null), kind, 0, tickCount(width));
  const count = rows.length > 4 * TIME_SLICES ? Math.min(TIME_SLICES, rows.length / 12) : 4 * TIME_SLICES;
  const stretches = Map.groupBy(rows.sort((a, b) => times[a] - times[b]), row => Math.floor(axis.to(times[row]) * count));
  const [xs, ys] = [times, values].map(all => [...stretches.values()].map(part => sum(part.map(row => all[row])) / part.length));
  const up = numberAxis(ys, column.kind, 0, 3), places = xs.map(axis.to);
  const usual = quantile(ascending(places.map((place, at) => place - (places[at - 1] ?? 0))), 0.5);
  const broken = line => line.flatMap((place, at) => places[at] - places[at - 1] > 4 * usual ? [NaN, place] : place);
  const picture = chart(width, 130, axis, up, plot => {
    plot.line(broken(places), broken(ys.map(up.to)), { line_color: BLUE, line_width: 1.5 * ZOOM });
  });
  const averaged = stretches.size < rows.length && "means over time";
  return titled(titleOf(column, averaged), picture, element("bdi", {}, name));
}

function distribution(column, width) {
  const { counts, levels, axis: [low, high, roomy, isCramped] } = column, unit = isCramped && roomy, scale = scaleOf(unit);
  const rows = size => numberAxis([0, Math.max(...counts)], "number", 0, size), style = { fill_color: BLUE, line_color: "white" };
  if (levels) {
    const across = rows(tickCount(0.7 * width)), at = range(levels.length);
    return titled(null, chart(width, 19 * levels.length + 50, across, levelAxis(levels, width), plot => {
      plot.quad(0, counts.map(across.to), at.map(place => place - 0.4), at.map(place => place + 0.4), style);
    }), "rows");
  }
  const bars = column.width ? counts.slice(0, Math.floor((high - low) / column.width) + 1) : counts;
  const edge = at => column.width ? low - 0.5 + at * column.width : scale.from(scale.to(low) * (1 - at / bars.length) + scale.to(high) * at / bars.length);
  const edges = range(bars.length + 1).map(edge), across = numberAxis(edges, column.kind, unit, tickCount(width)), up = rows(4);
  return titled("rows", chart(width, 170, across, up, plot => {
    plot.quad(edges.slice(0, -1).map(across.to), edges.slice(1).map(across.to), 0, bars.map(up.to), style);
  }), [nameOf(column), unit ? " (log scale)" : ""]);
}

/** Return the picture that suits a pair's columns. */
function pictureOf(pair, width, isLogarithmic) {
  const drawn = pair.x.parts ? [...pair.x.parts.slice(0, 2).map(at => columns[at]), pair.y] : [pair.x, pair.y];
  const samples = rowsOf(drawn, pair.lag), rows = samples[0].length;
  if (rows < 2) return quiet("Too few rows of this page’s sample have both values.");
  const units = drawn.map(column => isLogarithmic ? sampledAxis(column)[2] : 0);
  const sides = { x: pair.x, y: pair.y, notes: [null, pair.lag && lagText(pair.lag)], isSpread: pair.phrase.startsWith("spread") };
  let picture;
  if (pair.x.parts) picture = map(drawn, pair.y, samples, width);
  else if (pair.x.levels && pair.y.levels) picture = crossTable(sides, samples);
  else if (pair.x.levels) picture = boxes(sides, samples, units, width);
  else if (pair.y.levels) picture = boxes({ x: pair.y, y: pair.x, notes: sides.notes.reverse() }, samples.reverse(), units.reverse(), width);
  else picture = scatter(sides, samples, units, width);
  const notes = [rows < pair.n && `Drawn from ${whole(rows)} of ${counted(pair.n, "row")}.`, data.hasDepth && "Drawn before the adjustment for each row’s total."];
  return [picture, notes.some(Boolean) && quiet(notes.filter(Boolean).join(" "))];
}

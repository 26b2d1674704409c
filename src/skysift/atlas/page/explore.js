/* The explorer. Sources are numbered from the strangest, and stay in typed arrays and one long
   string of ids, so that a million cost no more objects than the rows on show. */

async function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** Numbers arrive with all their first bytes together, then all their second, and so on. */
async function unpackNumbers(text) {
  const planes = await unpack(text);
  const [bytes, count] = [new Uint8Array(planes.length), planes.length / 4];
  for (let plane = 0; plane < 4; plane++) {
    for (let i = 0; i < count; i++) bytes[4 * i + plane] = planes[plane * count + i];
  }
  return new Float32Array(bytes.buffer);
}

/** The ids, one a line. */
class Ids {
  constructor(text, count) {
    this.text = `\n${text}\n`;
    this.starts = new Uint32Array(count + 1);
    for (let i = 1; i <= count; i++) this.starts[i] = this.text.indexOf("\n", this.starts[i - 1] + 1);
  }

  at(source) {
    return this.text.slice(this.starts[source] + 1, this.starts[source + 1]);
  }

  /** The sources with exactly this id or, if there are none, those whose ids contain it. */
  find(wanted) {
    const literal = wanted.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
    const exact = this.matching(new RegExp(`\n${literal}(?=\n)`, "gi"));
    return exact.length ? exact : this.matching(new RegExp(literal, "gi"));
  }

  matching(pattern) {
    const found = [];
    let source = 0;
    for (let match; (match = pattern.exec(this.text)); ) {
      while (this.starts[source + 1] <= match.index) source++;
      found.push(source);
      pattern.lastIndex = this.starts[source + 1];
    }
    return found;
  }
}

class Explorer {
  static PAGE = 100;

  constructor(data, numbers, ids) {
    Object.assign(this, { data, numbers, ids, units: new Set(), sources: [], source: null });
    this.map = new MapCanvas(this.element("map"), data);
    this.count = new Uint32Array(data.rows * data.cols);
    this.score = new Float32Array(this.count.length);
    numbers.unit.forEach((unit, source) => {
      if (unit >= 0 && this.count[unit]++ === 0) this.score[unit] = numbers.score[source];
    });
    const colouring = this.element("colouring");
    colouring.querySelector("[value=class]").disabled = !data.classes.length;
    colouring.value = data.classes.length ? "class" : "count";
    this.listen();
    this.recolour();
    this.listStrangest();
  }

  element(id) {
    return document.getElementById(id);
  }

  listen() {
    const on = (id, type, handler) => this.element(id).addEventListener(type, handler);
    let dragged = null;
    const region = (event) => [
      ...(event.shiftKey ? this.units : []),
      ...this.map.between(dragged, this.map.unitAt(event)),
    ];
    on("map", "pointerdown", (event) => {
      dragged = this.map.unitAt(event);
      event.target.setPointerCapture(event.pointerId);
    });
    on("map", "pointermove", (event) => {
      const unit = this.map.unitAt(event);
      this.element("hover").textContent = `${this.place(unit)}: ${plural(this.count[unit])}`;
      if (dragged !== null) this.map.show(region(event));
    });
    on("map", "pointerup", (event) => {
      if (dragged !== null) this.listUnits(region(event));
      dragged = null;
    });
    on("map", "keydown", (event) => {
      const { cols } = this.data;
      const move = { ArrowLeft: -1, ArrowRight: 1, ArrowUp: -cols, ArrowDown: cols }[event.key];
      const unit = ([...this.units].at(-1) ?? -move) + move;
      if (move) event.preventDefault();
      if (unit >= 0 && unit < this.count.length) this.listUnits([unit]);
    });
    on("colouring", "change", () => this.recolour());
    on("search", "input", (event) => this.listMatches(event.target.value));
    on("strangest", "click", () => this.listStrangest());
    on("more", "click", () => this.addRows());
    on("export", "click", () => this.exportCsv());
    on("sources", "click", (event) => this.focusOn(event.target.closest("tbody tr")));
    addEventListener("resize", () => this.recolour());
  }

  place(unit) {
    return `row ${Math.floor(unit / this.data.cols)}, col ${unit % this.data.cols}`;
  }

  label(unit) {
    return this.data.classes[this.numbers.unitClass[unit]] ?? "";
  }

  recolour() {
    const { classes, colours } = this.data;
    const choice = this.element("colouring").value;
    const legend = this.element("legend");
    if (choice === "class") {
      const colourOf = (unit) => colours[this.numbers.unitClass[unit]] ?? EMPTY;
      this.map.paint((unit) => colourOf(unit) + (this.count[unit] ? "" : "60"));
      const entries = classes.map((name, i) => make("span", swatch("", colours[i]), name));
      if (this.numbers.unitClass.includes(-1)) entries.push(make("span", swatch("", EMPTY), "no label"));
      legend.replaceChildren(...entries, make("span", "(pale: no sources)"));
    } else {
      const values = this[choice] ?? this.numbers[choice];
      const shown = values.filter((value) => value > 0).sort();
      const [low, high] = [shown[0] ?? 1, shown.at(-1) ?? 1];
      const share = (value) => Math.log(value / low) / (Math.log(high / low) || 1);
      this.map.paint((unit) => (values[unit] > 0 ? ramp(share(values[unit])) : EMPTY));
      const scale = `linear-gradient(90deg, ${[0, 0.25, 0.5, 0.75, 1].map(ramp)})`;
      const short = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });
      legend.replaceChildren(short(low), swatch("ramp", scale), `${short(high)} (logarithmic)`);
    }
    this.draw();
  }

  listStrangest() {
    const sources = new Uint32Array(this.numbers.unit.length).map((_, source) => source);
    this.element("search").value = "";
    this.list(`All ${plural(sources.length)}, strangest first`, sources, []);
  }

  listUnits(units) {
    const chosen = new Uint8Array(this.count.length);
    for (const unit of units) chosen[unit] = 1;
    const sources = [];
    this.numbers.unit.forEach((unit, source) => unit >= 0 && chosen[unit] && sources.push(source));
    const count = new Set(units).size;
    const where = count === 1 ? `Unit at ${this.place(units[0])}` : `${count} units`;
    this.element("search").value = "";
    this.list(`${where}: ${plural(sources.length)}`, sources, units);
  }

  listMatches(typed) {
    const wanted = typed.trim().replace(/^gaia\s*e?dr\d\s+/i, "");
    if (!wanted) return this.listStrangest();
    const sources = this.ids.find(wanted);
    this.list(`${plural(sources.length)} matching “${wanted}”`, sources, []);
  }

  /** Make these sources the selection: what the table lists, and what is exported. */
  list(title, sources, units) {
    Object.assign(this, { sources, units: new Set(units), source: null });
    this.element("selection").textContent = title;
    const body = this.element("sources").tBodies[0];
    body.replaceChildren();
    this.addRows();
    if (units.length || !sources.length) this.draw();
    else this.focusOn(body.rows[0]);
  }

  addRows() {
    const body = this.element("sources").tBodies[0];
    for (const source of this.sources.slice(body.rows.length, body.rows.length + Explorer.PAGE)) {
      const [id, row, col, , score, label, flag] = this.cells(source);
      const texts = [id, row, col, score === "" ? "" : score.toFixed(2), label, flag];
      const line = make("tr", ...texts.map((text) => make("td", text)));
      for (const column of [1, 2, 3]) line.cells[column].className = "number";
      line.dataset.source = source;
      body.append(line);
    }
    this.element("more").hidden = body.rows.length >= this.sources.length;
  }

  cells(source) {
    const { unit, distance, score, flag } = this.numbers;
    const { cols, flags } = this.data;
    const at = unit[source];
    const round = (value) => +value.toPrecision(6);
    const measured = [Math.floor(at / cols), at % cols, round(distance[source]), round(score[source])];
    const place = at < 0 ? ["", "", "", ""] : measured;
    return [this.ids.at(source), ...place, this.label(at), flags[flag[source]]];
  }

  exportCsv() {
    const header = ["id", "row", "col", "distance", "outlier_score", "label", "flag"];
    const rows = Array.from(this.sources, (source) => this.cells(source));
    skysift.downloadCsv("atlas-selection.csv", [header].concat(rows));
  }

  focusOn(line) {
    if (!line) return;
    for (const other of line.parentElement.rows) other.ariaSelected = other === line;
    this.source = Number(line.dataset.source);
    this.draw();
  }

  /** Outline the selection, and draw the unit of the chosen source or else the last one chosen. */
  draw() {
    const { numbers, source } = this;
    const unit = source === null ? ([...this.units].at(-1) ?? -1) : numbers.unit[source];
    this.map.show(this.units.size || unit < 0 ? this.units : [unit]);
    const points = this.data.x.length;
    const curve = (name, index) => numbers[name].subarray(index * points, (index + 1) * points);
    const [facts, lines] = [[], []];
    let band = null;
    if (unit >= 0) {
      facts.push(`Unit at ${this.place(unit)}`, plural(this.count[unit]), this.label(unit));
      if (numbers.purity[unit] >= 0) facts.push(`purity ${Math.round(100 * numbers.purity[unit])}%`);
      lines.push({ name: "prototype", colour: "#1f2933", values: curve("prototype", unit) });
      const spread = curve("spread", unit);
      const edge = (sign) => curve("mean", unit).map((value, i) => value + sign * spread[i]);
      if (this.count[unit] > 1) band = [edge(-1), edge(1)];
    }
    if (unit >= 0 && source !== null) {
      const values = curve("curves", source);
      if (values.length) lines.push({ name: this.ids.at(source), colour: "#d55e00", values });
      else facts.push(`curves are kept for the strangest ${plural(numbers.curves.length / points)}`);
    }
    this.element("unit-facts").textContent = facts.filter(Boolean).join(" · ");
    drawCurves(this.element("curves"), this.data, lines, band);
  }
}

function plural(count) {
  return `${count.toLocaleString("en")} source${count === 1 ? "" : "s"}`;
}

function make(tag, ...children) {
  const element = document.createElement(tag);
  element.append(...children);
  return element;
}

function swatch(className, background) {
  const element = Object.assign(make("i"), { className });
  element.style.background = background;
  return element;
}

(async () => {
  const { data } = skysift;
  const numbers = {};
  for (const [name, text] of Object.entries(data.numbers)) numbers[name] = await unpackNumbers(text);
  const ids = new Ids(new TextDecoder().decode(await unpack(data.ids)), numbers.unit.length);
  new Explorer(data, numbers, ids);
})();

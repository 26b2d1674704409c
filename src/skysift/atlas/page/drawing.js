/* The two canvases: the map, and the curves of one unit. */

const VIRIDIS = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];
const EMPTY = "#e8ecf0";

/** The colour at `share`, from 0 to 1, of the scale. */
function ramp(share) {
  const at = Math.min(Math.max(share, 0), 1) * (VIRIDIS.length - 1);
  const low = Math.min(Math.floor(at), VIRIDIS.length - 2);
  const mix = (value, channel) => value + (VIRIDIS[low + 1][channel] - value) * (at - low);
  return `rgb(${VIRIDIS[low].map(mix).join(" ")})`;
}

/** Clear a canvas, and give it one pixel for each of the screen's. */
function freshContext(canvas, width, height) {
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

class MapCanvas {
  constructor(canvas, { rows, cols, hexagonal }) {
    Object.assign(this, { canvas, rows, cols, hexagonal });
    const sides = hexagonal ? 6 : 4;
    const radius = 0.5 / Math.cos(Math.PI / sides);
    this.corners = Array.from({ length: sides }, (_, corner) => {
      const angle = ((2 * corner + 1) * Math.PI) / sides;
      return [radius * Math.cos(angle), radius * Math.sin(angle)];
    });
    this.rowHeight = hexagonal ? Math.sqrt(0.75) : 1;
    this.top = hexagonal ? radius : 0.5;
    this.width = cols + (hexagonal ? 0.5 : 0);
    this.height = (rows - 1) * this.rowHeight + 2 * this.top;
    this.colours = document.createElement("canvas");
  }

  /** A unit's centre, in steps from the top left corner. */
  centre(unit) {
    const row = Math.floor(unit / this.cols);
    const shift = this.hexagonal ? (row % 2) / 2 : 0;
    return [(unit % this.cols) + 0.5 + shift, this.top + row * this.rowHeight];
  }

  /** The unit nearest to the pointer. */
  unitAt(event) {
    const [x, y] = [event.offsetX / this.step, event.offsetY / this.step];
    let [nearest, least] = [0, Infinity];
    for (let unit = 0; unit < this.rows * this.cols; unit++) {
      const [centreX, centreY] = this.centre(unit);
      const squared = (centreX - x) ** 2 + (centreY - y) ** 2;
      if (squared < least) [nearest, least] = [unit, squared];
    }
    return nearest;
  }

  /** The units in the rectangle that has these two at its corners. */
  between(first, second) {
    const span = (a, b) => Array.from({ length: Math.abs(a - b) + 1 }, (_, i) => Math.min(a, b) + i);
    const cols = span(first % this.cols, second % this.cols);
    const rows = span(Math.floor(first / this.cols), Math.floor(second / this.cols));
    return rows.flatMap((row) => cols.map((col) => row * this.cols + col));
  }

  trace(context, unit) {
    const [x, y] = this.centre(unit);
    context.beginPath();
    for (const [dx, dy] of this.corners) context.lineTo((x + dx) * this.step, (y + dy) * this.step);
    context.closePath();
  }

  /** Fit the map to its panel and colour it, off screen, so that selecting need not repeat this. */
  paint(colourOf) {
    const room = this.canvas.previousElementSibling.clientWidth;
    this.step = Math.min(room / this.width, Math.max(innerHeight - 280, 360) / this.height);
    this.size = [this.width * this.step, this.height * this.step];
    this.canvas.style.width = `${this.size[0]}px`;
    const context = freshContext(this.colours, ...this.size);
    for (let unit = 0; unit < this.rows * this.cols; unit++) {
      this.trace(context, unit);
      context.fillStyle = colourOf(unit);
      context.strokeStyle = this.step > 12 ? "#ffffff40" : context.fillStyle;
      context.fill();
      context.stroke();
    }
  }

  /** Show the map with some units outlined. */
  show(units) {
    const context = freshContext(this.canvas, ...this.size);
    context.drawImage(this.colours, 0, 0, ...this.size);
    const weight = Math.min(this.step / 6, 4);
    for (const [colour, width] of [["#1f2933", weight + 2], ["#fff", weight]]) {
      Object.assign(context, { strokeStyle: colour, lineWidth: width });
      for (const unit of units) {
        this.trace(context, unit);
        context.stroke();
      }
    }
  }
}

/** Round numbers from `low` to `high`, about `count` of them. */
function ticks(low, high, count) {
  const rough = (high - low) / count;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const values = [];
  for (let i = Math.ceil(low / step); i * step <= high; i++) values.push(+(i * step).toPrecision(6));
  return values;
}

/** Draw named `lines` over a `band` (low and high values), against the data's x axis. */
function drawCurves(canvas, { x, xLabel, names }, lines, band) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight];
  const context = freshContext(canvas, width, height);
  const all = [...lines.map((line) => line.values), ...(band ?? [])].flatMap((part) => [...part]);
  if (!all.length) return;
  // Spectra are shapes without units, so the prototype's peak may as well be 1.
  const unit = names.length ? 1 : Math.max(...lines[0].values.map(Math.abs)) || 1;
  const low = Math.min(0, ...all) / unit;
  const high = Math.max(low + 1e-6, ...all.map((value) => value / unit));
  const [left, right, top, bottom] = [40, width - 16, 26, height - 36];
  const toX = (value) => left + ((value - x[0]) / (x.at(-1) - x[0] || 1)) * (right - left);
  const toY = (value) => bottom - ((value - low) / (high - low)) * (bottom - top);
  const points = (values) => Array.from(values, (value, i) => [toX(x[i]), toY(value / unit)]);
  const trace = (path) => {
    context.beginPath();
    for (const point of path) context.lineTo(...point);
  };

  Object.assign(context, { font: "12px system-ui, sans-serif", fillStyle: "#52606d" });
  Object.assign(context, { strokeStyle: "#e8ecf0", textAlign: "right", textBaseline: "middle" });
  for (const value of ticks(low, high, 5)) {
    trace([[left, toY(value)], [right, toY(value)]]);
    context.stroke();
    context.fillText(value, left - 6, toY(value));
  }
  context.textAlign = "center";
  const named = x.filter((_, i) => i % Math.ceil(x.length / 8) === 0);
  for (const value of names.length ? named : ticks(x[0], x.at(-1), 8)) {
    context.fillText(names[value] ?? value, toX(value), bottom + 12, (right - left) / 8);
  }
  context.fillText(xLabel, (left + right) / 2, bottom + 28);

  const key = [...lines];
  if (band) {
    trace([...points(band[0]), ...points(band[1]).reverse()]);
    context.fillStyle = "#bcdcf0";
    context.fill();
    key.splice(1, 0, { name: "sources ± 1σ", colour: "#5fa8d3" });
  }
  for (const { values, colour } of lines) {
    trace(points(values));
    Object.assign(context, { strokeStyle: colour, lineWidth: 1.4 });
    context.stroke();
  }
  context.textAlign = "left";
  let at = left;
  for (const { name, colour } of key) {
    context.fillStyle = colour;
    context.fillText(`━ ${name}`, at, 12);
    at += context.measureText(`━ ${name}`).width + 16;
  }
}

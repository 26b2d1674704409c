{
  const { candidates, key } = skysift.data;
  const element = (id) => document.getElementById(id);
  const unpack = (text) => Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0));
  const MARGIN = { left: 60, right: 10, top: 8, bottom: 36 };
  const [INK, SOFT, BLUE, RED] = ["#1f2933", "#52606d", "#0072b2", "#d55e00"];
  const KINDS = { p: "pulsar", i: "interference", r: "interference", n: "noise" };

  // Labels outlive a reload, where the browser lets a local file store anything.
  const storageKey = `skysift-pulsars-${key}`;
  let labels = [];
  let unsaved = false;
  try {
    labels = JSON.parse(localStorage.getItem(storageKey)) ?? [];
  } catch {}
  let current = 0;

  /** Round values between two ends, about five of them. */
  const ticks = ([low, high]) => {
    const power = 10 ** Math.floor(Math.log10((high - low) / 5));
    const step = power * [1, 2, 5, 10].find((n) => (high - low) / (n * power) <= 5.5);
    const first = Math.ceil(low / step);
    const length = Math.floor(high / step + 1e-9) - first + 1 || 0;
    return Array.from({ length }, (_, n) => Number(((first + n) * step).toPrecision(8)));
  };

  /** Clear a canvas to the screen's resolution. */
  const blank = (id) => {
    const canvas = element(id);
    const { clientWidth: width, clientHeight: height } = canvas;
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", fillStyle: SOFT, strokeStyle: SOFT });
    Object.assign(pen, { textAlign: "center", textBaseline: "middle" });
    return { pen, width, height };
  };

  /** Draw a panel's frame and labels, and return the maps from values to pixels. */
  const axes = (id, xRange, xLabel, yRange, yLabel, numbered = true) => {
    const { pen, width, height } = blank(id);
    const { left, top } = MARGIN;
    const [right, bottom] = [width - MARGIN.right, height - MARGIN.bottom];
    const share = (value, [low, high]) => (value - low) / (high - low || 1);
    const x = (value) => left + share(value, xRange) * (right - left);
    const y = (value) => bottom - share(value, yRange) * (bottom - top);
    pen.strokeRect(left - 0.5, top - 0.5, right - left + 1, bottom - top + 1);
    for (const value of ticks(xRange)) {
      pen.fillRect(x(value) - 0.5, bottom, 1, 4);
      pen.fillText(value, x(value), bottom + 13);
    }
    pen.fillText(xLabel, (left + right) / 2, bottom + 28);
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(yLabel, -(top + bottom) / 2, 8);
    pen.restore();
    pen.textAlign = "right";
    for (const value of numbered ? ticks(yRange) : []) {
      pen.fillRect(left - 4, y(value) - 0.5, 4, 1);
      pen.fillText(Math.abs(value) < 1e5 ? value : value.toExponential(), left - 6, y(value));
    }
    const line = (xs, ys, colour) => {
      pen.beginPath();
      xs.forEach((value, n) => pen.lineTo(x(value), y(ys[n])));
      Object.assign(pen, { strokeStyle: colour, lineWidth: 1.4, lineJoin: "round" });
      pen.stroke();
    };
    return { pen, x, y, line };
  };

  const drawAbsent = (id, what) => {
    const { pen, width, height } = blank(id);
    pen.fillText(`This fold has no ${what}.`, (width + MARGIN.left) / 2, height / 2);
  };

  const drawProfile = (packed) => {
    const once = unpack(packed);
    const twice = [...once, ...once];
    const phases = twice.map((_, bin) => (bin + 0.5) / once.length);
    axes("profile", [0, 2], "phase", [-10, 265], "intensity", false).line(phases, twice, INK);
  };

  const drawPlane = (id, { pixels, rows, range, label }) => {
    const values = unpack(pixels);
    const bins = values.length / rows;
    const image = new ImageData(bins, rows);
    values.forEach((value, n) => {
      const fromTop = rows - 1 - Math.floor(n / bins);
      image.data.set([255 - value, 255 - value, 255 - value, 255], 4 * (fromTop * bins + (n % bins)));
    });
    const turn = Object.assign(document.createElement("canvas"), { width: bins, height: rows });
    turn.getContext("2d").putImageData(image, 0, 0);
    const { pen, x, y } = axes(id, [0, 2], "phase", range, label);
    pen.imageSmoothingEnabled = false;
    for (const start of [0, 1]) {
      pen.drawImage(turn, x(start), y(range[1]), x(1) - x(0), y(range[0]) - y(range[1]));
    }
  };

  const drawCurve = ({ dm, strength, best, unit }) => {
    const across = [Math.min(...dm, best), Math.max(...dm, best)];
    const up = [Math.min(0, ...strength), 1.08 * Math.max(...strength)];
    const { line } = axes("curve", across, "DM (pc cm⁻³)", up, unit);
    line([best, best], up, RED);
    line(dm, strength, BLUE);
  };

  const setKind = (node, kind) => (kind ? (node.dataset.kind = kind) : delete node.dataset.kind);
  const textNode = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

  const show = (index) => {
    current = Math.min(Math.max(index, 0), candidates.length - 1);
    const candidate = candidates[current];
    element("place").textContent = `${current + 1} of ${candidates.length}`;
    element("name").textContent = candidate.id;
    element("verdict").textContent = labels[current] ?? "no label";
    setKind(element("verdict"), labels[current]);
    element("count").textContent = `${labels.filter(Boolean).length} labelled`;
    element("about").replaceChildren(
      ...candidate.facts.map(([name, value]) => {
        const fact = document.createElement("div");
        fact.append(textNode("dt", name), textNode("dd", value));
        return fact;
      }),
    );
    [...element("strip").children].forEach((cell, n) => {
      setKind(cell, labels[n]);
      cell.classList.toggle("current", n === current);
    });
    drawProfile(candidate.profile);
    drawPlane("time", candidate.time);
    if (candidate.band) drawPlane("band", candidate.band);
    else drawAbsent("band", "sub-bands");
    if (candidate.curve) drawCurve(candidate.curve);
    else drawAbsent("curve", "DM curve");
  };

  const label = (kind) => {
    labels[current] = kind;
    try {
      localStorage.setItem(storageKey, JSON.stringify(labels));
    } catch {
      unsaved = true;
    }
    show(kind ? current + 1 : current);
  };

  const exportLabels = () => {
    const rows = candidates.flatMap(({ id }, n) =>
      labels[n] ? [[id, Number(labels[n] === "pulsar"), labels[n]]] : [],
    );
    skysift.downloadCsv("labels.csv", [["id", "label", "kind"], ...rows]);
    unsaved = false;
  };

  /** Do what a key asks, and say whether it asked anything. */
  const press = (name) => {
    if (Object.hasOwn(KINDS, name)) label(KINDS[name]);
    else if (name === "u") label(null);
    else if (name === "e") exportLabels();
    else if (name === "ArrowRight" || name === "j") show(current + 1);
    else if (name === "ArrowLeft" || name === "k") show(current - 1);
    else return false;
    return true;
  };

  element("strip").append(...candidates.map(() => document.createElement("i")));
  document.addEventListener("keydown", (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input")) return;
    if (event.repeat && !event.key.startsWith("Arrow")) return;
    if (!press(event.key.length === 1 ? event.key.toLowerCase() : event.key)) return;
    event.preventDefault();
    element("viewer").scrollIntoView({ block: "nearest" });
  });
  document.addEventListener("click", (event) => {
    const { target } = event;
    const link = target.closest('a[href^="#rank-"]');
    if (link) {
      event.preventDefault();
      show(candidates.findIndex(({ rank }) => link.hash === `#rank-${rank}`));
      element("viewer").scrollIntoView();
    } else if (target.matches("#strip i")) {
      show([...element("strip").children].indexOf(target));
    } else if (target.closest("[data-key]")) {
      press(target.closest("[data-key]").dataset.key);
    }
  });
  addEventListener("resize", () => show(current));
  addEventListener("beforeunload", (event) => unsaved && event.preventDefault());
  show(Math.max(candidates.findIndex((_, n) => !labels[n]), 0));
}

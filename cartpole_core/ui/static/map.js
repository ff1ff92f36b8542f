// A policy map beside a screen. The server works out each slice; here it is only coloured.
const MAP_COLUMNS = 240, MAP_ROWS = 150, SHADES = 256;

function unpack(text) {
  return new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

// A row of pixels, in the order of a colour scale's stops.
function shadesOf(stops) {
  const pen = element("canvas", { width: stops.length > 1 ? SHADES : 1, height: 1 }).getContext("2d", { willReadFrequently: true });
  pen.fillStyle = pen.createLinearGradient(0, 0, SHADES, 0);
  for (const stop of stops) pen.fillStyle.addColorStop(...stop);
  pen.fillRect(0, 0, SHADES, 1);
  return new Uint32Array(pen.getImageData(0, 0, pen.canvas.width, 1).data.buffer);
}

// For each pixel along a side: the knot before it, and how far it is towards the next.
function placesAmong(knots, pixels) {
  let before = 0;
  return Array.from({ length: pixels }, (_, pixel) => {
    const at = (pixel + 0.5) / pixels;
    while (before < knots.length - 2 && knots[before + 1] <= at) before++;
    return [before, (at - knots[before]) / (knots[before + 1] - knots[before] || 1)];
  });
}

class MapPanel {
  constructor() {
    const part = (className, tag = "span") => this[className] = element(tag, { className });
    this.canvas = element("canvas", { width: MAP_COLUMNS, height: MAP_ROWS, role: "img" });
    this.box = element("div", { className: "map", hidden: true },
      element("div", { className: "top" }, part("title"), part("key")),
      element("div", { className: "area" }, this.canvas, part("lines", "div"), part("ring", "i"), part("up"), part("across")),
      part("reading", "div"));
  }

  set(map, title) {
    this.box.hidden = !map;
    if (map) setText(this.title, this.canvas.ariaLabel = map.title + title);
    if (!map || map.url === this.map?.url) return;
    Object.assign(this, { map, slices: new Map([[0, map.first]]), drawn: null, shades: shadesOf(map.colours) });
    this.tie = map.tie && shadesOf([[0, map.tie]])[0];
    const [xs, ys] = this.path = [map.across, map.up].map((axis) => unpack(axis.path));
    const rules = (name) => [...map.across[name].map((x) => `M${x} 0V1`), ...map.up[name].map((y) => `M0 ${1 - y}H1`)].join("");
    // An angle that wraps leaves the map on one side, and comes back on the other.
    const jumps = (step) => [map.across, map.up].some((axis, side) => axis.wraps && Math.abs(this.path[side][step] - this.path[side][step - 1]) > 0.5);
    const trail = Array.from(xs, (x, step) => `${step && !jumps(step) ? "L" : "M"}${x.toFixed(4)} ${(1 - ys[step]).toFixed(4)}`).join("");
    const faint = map.across.wraps ? 0.7 : Math.min(7 / Math.sqrt(xs.length), 0.7);
    this.lines.innerHTML = `<svg viewBox="0 0 1 1" preserveAspectRatio="none"><path class="cuts" d="${rules("cuts")}"/>
      <path class="goal" d="${rules("goal")}"/><path class="trail" opacity="${faint}" d="${trail}"/></svg>`;
    for (const [side, edge] of [["across", "left"], ["up", "bottom"]]) {
      const ticks = map[side].ticks.map(([share, text]) => element("b", { style: `${edge}: ${100 * share}%` }, text));
      this[side].replaceChildren(...ticks, element("em", {}, map[side].title));
    }
    const swatch = (background) => element("i", { style: `background: ${background}` });
    const scale = swatch(`linear-gradient(to right, ${map.colours.map(([at, colour]) => `${colour} ${100 * at}%`)})`);
    this.key.replaceChildren(map.ends[0], scale, map.ends[1], ...map.tie ? [Object.assign(swatch(map.tie), { className: "tie" }), "tie"] : []);
  }

  // One request at a time, for the step that is wanted and for those that will be next.
  async fetchFrom(step, stride) {
    const { map, slices } = this, last = this.path[0].length - 1;
    const ahead = Array.from({ length: stride ? map.slices_a_request : 1 }, (_, place) => Math.min(step + place * stride, last));
    const missing = [...new Set(ahead)].filter((each) => !slices.has(each));
    if (this.isFetching || !missing.length || missing[0] > step + 4 * stride) return;
    this.isFetching = true;
    try {
      for (const slice of await (await fetch(`${map.url}?steps=${missing}`)).json()) slices.set(slice.step, slice);
      this.isFetching = false;
    } catch {
      setTimeout(() => { this.isFetching = false; }, 1000);
    }
  }

  // The ring moves only with its own slice, so the colour inside it is always true. At speed, a slice for every
  // frame would flicker, so it takes every `stride`th. With no frame, it shows the start and no ring.
  follow(frame, stride) {
    if (this.box.hidden) return;
    const last = this.path[0].length - 1, step = frame >= last ? last : frame - (stride && frame % stride);
    this.ring.hidden = frame === null;
    if (frame !== null) this.fetchFrom(step, stride);
    const slice = this.slices.get(step) ?? this.drawn ?? this.map.first;
    if (slice !== this.drawn) this.draw(slice);
    setText(this.reading, frame === null ? `A newer checkpoint than the cart's, which follows shortly.\n${slice.where}` : `${slice.opinion}\n${slice.where}`);
  }

  pixelOf(value) {
    const [low, high] = this.map.span, shade = Math.floor(SHADES * (value - low) / (high - low || 1));
    return value === 0 && this.tie ? this.tie : this.shades[Math.min(Math.max(shade, 0), SHADES - 1)];
  }

  draw(slice) {
    const [x, y, z] = [slice.x, slice.y, slice.z].map(unpack);
    const picture = new ImageData(MAP_COLUMNS, MAP_ROWS), pixels = new Uint32Array(picture.data.buffer);
    const columns = placesAmong(x, MAP_COLUMNS);
    placesAmong(y, MAP_ROWS).forEach(([below, up], row) => {
      const line = x.map((_, knot) => z[below * x.length + knot] * (1 - up) + z[(below + 1) * x.length + knot] * up);
      for (let column = 0; column < MAP_COLUMNS; column++) {
        const [left, across] = columns[column], value = line[left] * (1 - across) + line[left + 1] * across;
        pixels[(MAP_ROWS - 1 - row) * MAP_COLUMNS + column] = this.pixelOf(value);
      }
    });
    this.canvas.getContext("2d").putImageData(picture, 0, 0);
    const [left, bottom] = this.path.map((shares) => `${100 * shares[slice.step]}%`);
    const background = `rgb(${new Uint8Array(Uint32Array.of(this.pixelOf(slice.here)).buffer, 0, 3)})`;
    Object.assign(this.ring.style, { left, bottom, background });
    this.box.dataset.step = (this.drawn = slice).step;
  }
}

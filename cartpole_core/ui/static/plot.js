// A Plotly chart that updates in place. Streamlit's own remounts, and loses zoom and hidden traces.
const charts = new WeakMap();
const DOUBLE_CLICK_MS = 500;

function loadPlotly(path) {
  window.labPlotly ??= new Promise((resolve, reject) => {
    const script = Object.assign(document.createElement("script"), { src: path });
    script.onload = () => resolve(window.Plotly);
    script.onerror = () => { window.labPlotly = null; reject(new Error(`Could not load ${path}`)); };
    document.head.append(script);
  });
  return window.labPlotly;
}

function applyTheme(layout, element) {
  const theme = (name) => getComputedStyle(element).getPropertyValue(`--st-${name}`).trim();
  const lines = { gridcolor: "rgba(139,147,161,0.18)", linecolor: "rgba(139,147,161,0.5)" };
  layout.template = { layout: {
    font: { family: theme("font"), color: theme("text-color"), size: 12.5 },
    paper_bgcolor: theme("background-color"),
    plot_bgcolor: theme("background-color"),
    hoverlabel: { bgcolor: theme("secondary-background-color"), font: { color: theme("text-color") } },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: "#8b93a1", activecolor: theme("primary-color"), orientation: "v" },
    xaxis: lines,
    yaxis: lines,
  } };
}

// The cursor is a plain element over the chart: a Plotly relayout for each frame would stutter.
function moveCursor(chart) {
  const { cursor, graph, frame } = chart, full = graph._fullLayout;
  if (!chart.data.follow || !full || frame === undefined) return;
  if (!chart.isTurning && String(windowOf(chart)) !== String(full.xaxis.range)) {
    chart.isTurning = true;
    enqueue(chart, () => { chart.isTurning = false; return graph.data && window.Plotly.relayout(graph, { "xaxis.range": windowOf(chart) }); });
  }
  const { xaxis, _size: size } = full, left = xaxis._offset + xaxis.l2p(frame), isInside = frame >= xaxis.range[0] && frame <= xaxis.range[1];
  Object.assign(cursor.style, { display: isInside ? "block" : "none", left: `${left}px`, top: `${size.t}px`, height: `${size.h}px` });
}

// The steps to show. The window stands still until the cursor nears its edge, and then turns like a page.
function windowOf(chart) {
  const { window: width, last } = chart.data.follow, frame = chart.frame ?? 0, start = chart.start ?? 0;
  const isComfortable = frame >= start + 0.05 * width && frame <= start + 0.9 * width;
  chart.start = Math.max(Math.min(isComfortable ? start : Math.round(frame - 0.25 * width), last - width), 0);
  return [chart.start, Math.min(chart.start + width, last)];
}

// Plotly loses a click if it redraws during it, and throws if it is purged during a draw or a drag.
// So changes to a chart take turns, and wait for the user to let go.
function enqueue(chart, change) {
  chart.queue = chart.queue.then(async () => {
    while (chart.presses.length) await chart.presses.shift();
    await change(chart);
  }).catch(reportError);
}

// Resolves once a press has ended and Plotly has acted on it.
function endOf(press) {
  // The legend acts late, in case a second click follows.
  const delay = press.target.closest(".legend") ? DOUBLE_CLICK_MS + 100 : 0, listening = new AbortController();
  return new Promise((resolve) => {
    // A release outside the window may go unreported, and show only as a blur or a move with no button down.
    for (const type of ["pointerup", "pointercancel", "pointermove", "blur"]) {
      window.addEventListener(type, ({ buttons }) => {
        if (buttons) return;
        listening.abort();
        setTimeout(resolve, delay);
      }, { signal: listening.signal });
    }
  });
}

function resize({ box, graph }) {
  if (graph.data && box.offsetWidth) window.Plotly.Plots.resize(graph);
}

function create(parent) {
  const box = Object.assign(document.createElement("div"), { className: "lab-plot" });
  const graph = document.createElement("div");
  const cursor = Object.assign(document.createElement("div"), { className: "lab-cursor" });
  box.append(graph, cursor);
  parent.append(box);
  const chart = { box, graph, cursor, frame: window.labFrame, queue: Promise.resolve(), presses: [] };
  box.addEventListener("pointerdown", (press) => press.button === 0 && chart.presses.push(endOf(press)), true);
  chart.onFrame = ({ detail }) => { chart.frame = detail; moveCursor(chart); };
  window.addEventListener("lab-frame", chart.onFrame);
  chart.resizer = new ResizeObserver(() => enqueue(chart, resize));
  chart.resizer.observe(box);
  return chart;
}

function onClick(chart, { points }) {
  const { x, y } = points[0], { follow, clickable } = chart.data;
  if (follow) window.dispatchEvent(new CustomEvent("lab-seek", { detail: Math.round(x) }));
  if (clickable) chart.send("click", { x, y });
}

async function draw(chart) {
  const Plotly = await loadPlotly(chart.data.plotly);
  if (!chart.box.isConnected) return;
  const { figure, height, view, label } = chart.data, { data, layout } = JSON.parse(figure);
  applyTheme(layout, chart.box);
  const look = figure + view + layout.template.layout.paper_bgcolor;
  if (look === chart.drawn) return;
  chart.drawn = look;
  const isNew = !chart.graph.data;
  // On a touch screen, a drag must scroll the page.
  const dragmode = matchMedia("(pointer: coarse)").matches ? false : "zoom";
  Object.assign(layout, { height, dragmode, uirevision: view, legend: { ...layout.legend, uirevision: 1 } });
  if (chart.data.follow) layout.xaxis.range = windowOf(chart);
  const drawing = Plotly.react(chart.graph, data, layout, {
    displaylogo: false,
    doubleClickDelay: DOUBLE_CLICK_MS,
    modeBarButtons: [["toImage", "resetScale2d"]],
    toImageButtonOptions: { filename: label, scale: 2 },
    showTips: false,
  });
  if (isNew) {
    chart.graph.on("plotly_click", (event) => onClick(chart, event));
    chart.graph.on("plotly_afterplot", () => moveCursor(chart));
  }
  await drawing;
  moveCursor(chart);
}

export default function ({ parentElement, data, setTriggerValue }) {
  if (!charts.has(parentElement)) charts.set(parentElement, create(parentElement));
  const chart = Object.assign(charts.get(parentElement), { data, send: setTriggerValue });
  chart.box.style.height = `${data.height}px`;
  chart.box.setAttribute("role", "figure");
  chart.box.setAttribute("aria-label", data.label);
  enqueue(chart, draw);
  return () => {
    // Streamlit also calls this for an update that the next one overtook, while the chart is still in use.
    if (parentElement.isConnected) return;
    window.removeEventListener("lab-frame", chart.onFrame);
    chart.resizer.disconnect();
    enqueue(chart, () => window.Plotly?.purge(chart.graph));
    chart.box.remove();
    charts.delete(parentElement);
  };
}

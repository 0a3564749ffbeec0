// Draws what charts.py describes. A chart is drawn once it has a size: with the page, or when its fold opens.
const waitingCharts = new Map();
const addChart = (chart) => waitingCharts.set(document.currentScript.previousElementSibling, chart);
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;"); // Plotly reads tags in its labels.

// One closed outline for each stretch in which the band is known.
function bandOutline({ x, y, band }) {
  const outline = { x: [], y: [] };
  let run = [];
  for (let i = 0; i <= band.length; i++) {
    if (i < band.length && band[i] !== null && y[i] !== null) {
      run.push(i);
    } else if (run.length) {
      const back = [...run].reverse();
      outline.x.push(...run.map((n) => x[n]), ...back.map((n) => x[n]), null);
      outline.y.push(...run.map((n) => y[n] - band[n]), ...back.map((n) => y[n] + band[n]), null);
      run = [];
    }
  }
  return outline;
}

const chartKinds = {
  lines({ curves, xUnit, shaded, levels, events }) {
    const bands = curves.map((curve) => ({
      ...bandOutline(curve), mode: "none", fill: "toself", fillcolor: `${curve.colour}2e`, hoverinfo: "skip",
    }));
    const lines = curves.map(({ name, colour, width, x, y }) => ({
      x, y, name: asText(name), mode: x.length > 1 ? "lines" : "markers", line: { color: colour, width },
      opacity: name ? 1 : 0.4, hoverinfo: name ? "all" : "skip",
    }));
    const shapes = [
      ...shaded.map(([x0, x1]) => ({
        type: "rect", x0, x1, yref: "paper", y0: 0, y1: 1, layer: "below", fillcolor: "#eceff3", line: { width: 0 },
      })),
      ...levels.map((y) => ({
        type: "line", xref: "paper", x0: 0, x1: 1, y0: y, y1: y, line: { color: "#556070", width: 1, dash: "dash" },
      })),
      ...events.map(([x, color]) => ({
        type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line: { color, width: 1, dash: "dot" },
      })),
    ];
    const xaxis = { ticksuffix: ` ${xUnit}`, zeroline: false, ...(xUnit === "%" && { dtick: 25, range: [-1, 101] }) };
    return [[...bands.filter(({ x }) => x.length), ...lines], { shapes, xaxis }];
  },
  bars({ labels, stacks }) {
    const x = labels.map(asText);
    const bars = stacks.map(({ name, colour, y }) => ({ type: "bar", x, y, name: asText(name), marker: { color: colour } }));
    return [bars, { barmode: "stack", xaxis: { type: "category", dtick: 1, tickangle: -40 }, height: 280 }];
  },
  heat({ x, labels, rows }) {
    const colorscale = [[0, "#f4f8fb"], [0.35, "#8cc3e3"], [0.7, "#e69f00"], [1, "#a31f14"]];
    const map = {
      type: "heatmap", x, y: labels.map(asText), z: rows, zmin: 0, zmax: rows.flat().reduce((a, b) => Math.max(a, b), 30),
      colorscale, colorbar: { thickness: 10, outlinewidth: 0 }, hoverinfo: "x+y+z",
    };
    return [[map], {
      hovermode: "closest", plot_bgcolor: "#c9ced6", height: 60 + 14 * labels.length,
      xaxis: { ticksuffix: " s", showgrid: false, zeroline: false },
      yaxis: { type: "category", dtick: 1, autorange: "reversed", showgrid: false },
    }];
  },
};

function drawCharts() {
  for (const [element, chart] of waitingCharts) {
    if (element.closest("details:not([open])")) continue;
    waitingCharts.delete(element);
    const [traces, { height, xaxis, yaxis, ...layout }] = chartKinds[chart.kind](chart);
    const axis = { automargin: true, gridcolor: "#edf0f4", zerolinecolor: "#b4bcc8", exponentformat: "e" };
    if (height) element.style.height = `${height}px`;
    Plotly.newPlot(element, traces, {
      margin: { l: 40, r: 18, t: 6, b: 24 }, font: { size: 11, family: "system-ui, sans-serif", color: "#556070" },
      showlegend: false, hovermode: "x", xaxis: { ...axis, ...xaxis }, yaxis: { ...axis, hoverformat: ".3~g", ticklabelstandoff: 3, ...yaxis }, ...layout,
    }, { displayModeBar: false, responsive: true });
  }
}
addEventListener("toggle", drawCharts, true);
// Paper is narrower than the screen that a chart was drawn for, so each is scaled into its cell.
addEventListener("beforeprint", () => {
  for (const svg of document.querySelectorAll(".plot svg.main-svg")) {
    svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
  }
});

// Line charts in the page's colours.

import { percent } from "../dom.js";

const WHOLE_NUMBERS = [1, 10, 100, 1e3, 1e4, 1e5, 1e6].flatMap((step) => [step, 2 * step, 5 * step]);

/** A design token as a colour that a canvas understands. */
function colour(element, token, opacity = 1) {
  element.style.color = `var(--${token})`;
  const resolved = getComputedStyle(element).color;
  element.style.color = "";
  return resolved.replace(")", `, ${opacity})`);
}

/**
 * Returns a function that draws [xs, ...ys].
 * A series is {label, colour, dashed, dots, stepped}; one with no label only bounds a band.
 * A band is {between: [upper, lower], colour, opacity}, counting series from 1.
 */
export function lineChart(element, options) {
  const { x, series, bands = [], height = 200, time = false, rates = false, onPick } = options;
  const paint = (token, opacity) => () => colour(element, token, opacity);
  const words = rates ? percent : (y) => y.toLocaleString("en", { maximumFractionDigits: 1 });
  const axis = { stroke: paint("muted"), grid: { stroke: paint("line"), width: 1 }, ticks: { show: false } };
  let chart = null;

  function create(data) {
    const settings = {
      width: element.clientWidth,
      height,
      cursor: { drag: { x: false, y: false }, y: false },
      scales: { x: { time }, y: rates ? { range: [0, 1.02] } : {} },
      axes: [
        time ? { ...axis, space: 80 } : { ...axis, size: 28, incrs: WHOLE_NUMBERS },
        { ...axis, values: (_, ticks) => ticks.map(words) },
      ],
      series: [
        { label: x },
        ...series.map((line) => ({
          label: line.label,
          class: line.label ? null : "unlisted",
          stroke: line.label ? paint(line.colour) : "transparent",
          width: line.dots ? 0 : line.dashed ? 1.5 : 2,
          dash: line.dashed ? [6, 4] : undefined,
          points: line.dots
            ? { show: true, size: 5, width: 1, fill: paint(line.colour) }
            : { show: ({ data }) => Boolean(line.label) && data[0].length === 1 },
          ...(line.stepped && { paths: uPlot.paths.stepped({ align: 1 }) }),
          value: (_, y) => (y == null ? "–" : words(y)),
        })),
      ],
      bands: bands.map((band) => ({ series: band.between, fill: paint(band.colour, band.opacity ?? 0.2) })),
    };
    chart = new uPlot(settings, data, element);
    new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height })).observe(element);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => chart.redraw());
    if (!onPick) return;
    element.classList.add("leads");
    chart.over.onclick = ({ offsetX }) => onPick(chart.data[0][chart.posToIdx(offsetX)]);
  }

  return (data) => {
    element.hidden = !data[0].length;
    if (chart) chart.setData(data);
    else if (data[0].length) create(data);
  };
}

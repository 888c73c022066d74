// Quality by tier, group, suite or tag.
import { qualityScale } from "./scale.js";
import { fit, measure } from "./sheet.js";

/** @import { Sheet } from "./sheet.js" */

/**
 * A row for each label, with a point and an interval for each system.
 * @param {Sheet} sheet
 * @param {View} view
 */
export function drawSlices(sheet, view) {
  const points = view.slices.flatMap((slice) => slice.points);
  const systems = points.map((point) => point.system);
  sheet.legend(sheet.systemKeys(view, systems));
  const scale = qualityScale(points.flatMap(({ quality }) => [quality.low, quality.high]));
  const widest = Math.max(...view.slices.map((slice) => measure(slice.label)));
  const left = Math.min(widest, sheet.width * 0.4) + 16;
  const x = (/** @type {number} */ quality) => left + scale.at(quality) * (sheet.width - left - 16);
  const step = 14 + 11 * Math.max(...view.slices.map((slice) => slice.points.length));
  const top = sheet.height + 4;
  const bottom = top + step * view.slices.length;

  for (const tick of scale.ticks) {
    sheet.add("path", { d: `M${x(tick)} ${top}V${bottom}`, stroke: sheet.theme.rule });
  }
  view.slices.forEach(({ label, points }, row) => {
    const middle = top + step * (row + 0.5);
    sheet.add("path", {
      d: `M0 ${top + step * (row + 1)}H${sheet.width}`,
      stroke: sheet.theme.rule,
    });
    sheet.text(0, middle, fit(label, left - 16), { fill: sheet.theme.ink });
    points.forEach(({ system, cell, quality }, place) => {
      const y = middle + 11 * (place - (points.length - 1) / 2);
      const d = `M${x(quality.low)} ${y}H${x(quality.high)}`;
      sheet.add("path", {
        d,
        stroke: sheet.hue(system),
        opacity: 0.6,
        "stroke-width": 2,
        "data-hue": system,
      });
      sheet.marker(x(quality.mean), y, system, { cell, tag: label });
    });
  });
  const ticks = scale.ticks.map((tick) => ({ x: x(tick), text: scale.write(tick) }));
  sheet.spaced(ticks, bottom + 12);
  sheet.text((left + sheet.width) / 2, bottom + 30, "quality", { "text-anchor": "middle" });
  sheet.height = bottom + 42;
}

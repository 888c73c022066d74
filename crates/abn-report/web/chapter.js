// The result of an ablation, an audit, a chronology, a gate or a race.
import { drawIntervals } from "./ablation.js";
import { element } from "./dom.js";
import { card, figure, paragraph, prose, tableCard } from "./figure.js";
import { chartCard } from "./lines.js";
import { drawEvidence } from "./race.js";

/**
 * @param {Chapter} chapter
 * @param {string[]} said The caveats and notices that the page has shown already.
 * @param {string} [name] Given if the chapter opens a page.
 */
export function chapterCards(chapter, said, name) {
  const { title, dated, evidence, figures } = chapter;
  /** @type {(kind: string, texts: string[]) => HTMLElement[]} */
  const news = (kind, texts) =>
    texts.filter((text) => !said.includes(text)).map((text) => paragraph(kind, text));
  const isFirst = name !== undefined;
  const tables = chapter.sections.map(tableCard);
  const behind = [element("summary", {}, ["The figures behind these charts"]), ...tables];
  return [
    element("header", { class: isFirst ? "opening" : "opening chapter", "data-part": title }, [
      element("p", { class: isFirst ? "name" : "kicker" }, [
        element("b", {}, [isFirst ? "abn" : title]),
        name ?? dated ?? "",
      ]),
      ...news("caveat", chapter.caveats),
      element(isFirst ? "h1" : "h2", {}, prose(chapter.headline)),
      paragraph("details", chapter.details),
      paragraph("note", chapter.conditions),
      ...news("notice", chapter.notices),
    ]),
    ...chapter.plots.map((it) => figure(it.title, it.note, (to) => drawIntervals(to, it.rows))),
    ...(evidence
      ? [figure("Evidence against spend", evidence.note, (to) => drawEvidence(to, evidence))]
      : []),
    ...chapter.charts.map(chartCard),
    ...(isFirst || !chapter.charts.length
      ? tables
      : [element("details", { class: "behind" }, behind)]),
    ...(figures ? [card("The figures", "", [element("pre", {}, [figures])])] : []),
  ];
}

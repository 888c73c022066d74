// All that the page shows is named in its address, so any view of it can be linked to.

/** @typedef {Record<string, string | number | undefined>} Changes */

export const here = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/**
 * This address with some of its parts changed, or if they are empty, removed.
 * @param {Changes} changes
 * @param {Changes} base
 */
export function changed(changes, base = here()) {
  const parts = Object.entries({ ...base, ...changes }).filter(([, value]) => (value ?? "") !== "");
  return `#${new URLSearchParams(parts.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * The address of another page of the same source.
 * @param {string} page
 * @param {Changes} parts
 */
export const address = (page, parts = {}) => changed({ page, ...parts }, { source: here().source });

/**
 * Changes the address in place, so that Back leaves the page rather than undoing each keystroke.
 * @param {Changes} changes
 */
export const adjust = (changes) => location.replace(changed(changes));

/**
 * The parts of an address that open a trial.
 * @param {Link} link
 */
export const opening = ({ cell, task, number }) => ({ in: cell, on: task, number, agent: "" });

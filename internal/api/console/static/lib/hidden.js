// Characters that draw nothing, pass for a space, or change how their neighbours are drawn.
const hidden = /((?:(?! )[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}])+)/gu;
const hiddenInBlock = /((?:(?![ \t\n])[\p{Cc}\p{Cf}\p{Cs}\p{Z}\p{Default_Ignorable_Code_Point}])+)/gu;

/** @type {Record<string, string>} */
const shortEscapes = { '\n': '\\n', '\r': '\\r', '\t': '\\t' };

/** @param {string} run */
const spell = (run) =>
  run.replace(/[^]/g, (unit) => shortEscapes[unit] ?? '\\u' + unit.charCodeAt(0).toString(16).padStart(4, '0'));

/**
 * Writes hidden characters as JSON escapes, for places that take only a string.
 * @param {string} text
 */
export const escapeHidden = (text) => text.replace(hidden, spell);

/**
 * Turns text into nodes, with each run of hidden characters spelled out and marked.
 * @param {string} text
 * @param {{block?: boolean}} [options] A block keeps its line breaks and tabs.
 */
export function reveal(text, { block = false } = {}) {
  const nodes = document.createDocumentFragment();
  text.split(block ? hiddenInBlock : hidden).forEach((part, i) => {
    if (i % 2 === 0) return nodes.append(part);
    const mark = document.createElement('span');
    mark.className = 'hidden-character';
    mark.textContent = spell(part);
    nodes.append(mark);
  });
  return nodes;
}

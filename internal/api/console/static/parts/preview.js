/** @import { Preview } from '../../wire' */
import { h } from '../lib/dom.js';
import { reveal } from '../lib/hidden.js';
import { excerpt } from './excerpt.js';
import { note } from './layout.js';

/** @typedef {{kind: 'file' | 'hunk' | 'added' | 'removed' | 'same', text: string, before?: number, after?: number}} Line */

/**
 * Reads a unified diff. A hunk's counts say where it ends, so a removed "-- x" is not taken for a file's name.
 * @param {string} diff
 * @returns {Line[]}
 */
function diffLines(diff) {
  let [before, beforeLeft, after, afterLeft] = [0, 0, 0, 0];
  return diff.replace(/\n$/, '').split('\n').map((text) => {
    const hunk = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/.exec(text);
    if (hunk) {
      [before = 0, beforeLeft = 0, after = 0, afterLeft = 0] = hunk.slice(1).map((digits) => Number(digits ?? 1));
      return { kind: 'hunk', text };
    }
    const inHunk = beforeLeft > 0 || afterLeft > 0;
    if (text.startsWith('\\') || (!inHunk && /^(?![+-])|^(\+\+\+|---) /.test(text))) return { kind: 'file', text };
    /** @type {Line} */
    const line = { kind: text.startsWith('+') ? 'added' : text.startsWith('-') ? 'removed' : 'same', text };
    if (line.kind !== 'added' && beforeLeft-- > 0) line.before = before++;
    if (line.kind !== 'removed' && afterLeft-- > 0) line.after = after++;
    return line;
  });
}

/** @param {string} diff */
const diffView = (diff) =>
  h('div', { class: 'diff' }, diffLines(diff).map(({ kind, text, before, after }) =>
    h('div', { class: kind, 'data-before': String(before ?? ''), 'data-after': String(after ?? '') },
      h('span', {}, reveal(text, { block: true })))));

/** @param {Preview} preview */
export const previewView = ({ kind, text, truncated }) =>
  h('div', { class: 'stack' },
    h('div', { class: kind === 'diff' ? 'well flush' : 'well' }, excerpt(text, 40, kind === 'diff' ? diffView : undefined)),
    truncated && note('warn', 'This preview is cut short: the call does more than it shows.'));

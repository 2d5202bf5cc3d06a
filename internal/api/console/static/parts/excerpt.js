import { fill, h } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { reveal } from '../lib/hidden.js';

/** @param {string} text */
export const textBlock = (text) => h('pre', {}, reveal(text, { block: true }));

/**
 * Shows the start of a long text, and says how much more there is. Each click shows twenty times as much, which keeps
 * the page quick with megabytes.
 * @param {string} text
 * @param {number} lines
 * @param {(shown: string) => Node} [render]
 */
export function excerpt(text, lines, render = textBlock) {
  const box = h('div', { class: 'excerpt' });

  function draw() {
    const head = text.slice(0, lines * 200).split('\n', lines).join('\n').replace(/\p{Cs}$/u, '');
    const rest = text.slice(head.length).replace(/^\n|\n$/g, '');
    if (rest.length < 200 && rest.split('\n').length < 4) return fill(box, render(text));
    const left = rest.includes('\n') ? count(rest.split('\n').length, 'more line') : count(rest.length, 'more character');
    const onclick = () => {
      lines *= 20;
      draw();
    };
    fill(box, render(head), h('button', { type: 'button', class: 'text-button', onclick }, `${left} not shown`));
  }

  draw();
  return box;
}

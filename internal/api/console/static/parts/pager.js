import { h } from '../lib/dom.js';

/**
 * How many items a list should show, and the button that raises it.
 * @param {number} step
 * @param {() => void} changed
 */
export function pager(step, changed) {
  const onclick = () => {
    state.wanted += step;
    changed();
  };
  const state = { wanted: step, button: h('button', { type: 'button', class: 'more', hidden: true, onclick }, 'Show more') };
  return state;
}

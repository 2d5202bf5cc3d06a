import { h } from '../lib/dom.js';
import { dayAndMinute } from '../lib/format.js';

/**
 * @typedef {object} Plot
 * @property {string} title
 * @property {string} headline
 * @property {string} caption
 * @property {string} tone
 * @property {(value: number) => string} format
 * @property {number[]} times When each column starts.
 * @property {{label: string, values: (number | undefined)[]}[]} series The last is drawn in front, at full strength.
 */

/**
 * A column chart made of boxes, which keeps its text sharp at any width.
 * @param {Plot} plot
 */
export function plot({ title, headline, caption, tone, format, times, series }) {
  const peak = Math.max(0, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));

  /** @param {number | undefined} value */
  function bar(value) {
    const element = h('i', { hidden: value === undefined });
    element.style.height = `${(100 * (value ?? 0)) / (peak || 1)}%`;
    return element;
  }

  const columns = times.map((time, i) => {
    const readings = series.flatMap(({ label, values }) => (values[i] === undefined ? [] : `${label} ${format(values[i])}`));
    return h('span', { title: [dayAndMinute(time), ...readings].join(' · ') }, series.map(({ values }) => bar(values[i])));
  });
  return h('section', { class: `card plot ${tone}` },
    h('h2', { class: 'label' }, title),
    h('p', {}, h('span', { class: 'headline' }, headline), h('span', { class: 'muted' }, caption)),
    h('p', { class: 'axis' },
      h('span', {}, peak > 0 ? format(peak) : 'None in this period'),
      series.length > 1 && h('span', { class: 'legend' }, series.map(({ label }) => h('span', {}, h('i'), label)))),
    h('div', { class: 'columns', role: 'img', 'aria-label': `${title} over time, peaking at ${format(peak)}` }, columns),
    h('p', { class: 'axis' }, h('span', {}, dayAndMinute(times[0] ?? 0)), h('span', {}, 'now')));
}

/** @import { Child } from '../lib/dom.js' */
/** @import { Tone } from '../lib/format.js' */
/** @import { IconName } from './icon.js' */
import { h } from '../lib/dom.js';
import { icon } from './icon.js';

/**
 * @param {string} title
 * @param {Child} subtitle
 * @param {...Child} actions
 */
export const pageHead = (title, subtitle, ...actions) =>
  h('header', { class: 'page-head' },
    h('div', {}, h('h1', {}, title), h('p', { class: 'muted' }, subtitle)),
    h('div', { class: 'row' }, actions));

/**
 * @param {string} href
 * @param {string} label
 */
export const backLink = (href, label) => h('a', { class: 'back', href }, icon('back'), label);

/** A place for the reason that something failed. It takes no room while empty. */
export const problemLine = () => h('p', { class: 'note bad', role: 'alert' });

export const loading = () => h('p', { class: 'loading muted' }, 'Loading…');

/**
 * @param {IconName} picture
 * @param {string} title
 * @param {...Child} advice
 */
export const emptyState = (picture, title, ...advice) =>
  h('div', { class: 'empty' }, icon(picture), h('h2', {}, title), h('p', { class: 'muted' }, advice));

/**
 * @param {Tone} tone
 * @param {...Child} label
 */
export const badge = (tone, ...label) => h('span', { class: `badge ${tone}` }, label);

/**
 * @param {Tone} tone
 * @param {...Child} content
 */
export const note = (tone, ...content) => h('p', { class: `note ${tone}` }, content);

/** @param {string} text */
export const code = (text) => h('code', {}, text);

/**
 * @param {string} label
 * @param {() => unknown} onclick
 */
export const quietButton = (label, onclick) => h('button', { type: 'button', class: 'text-button', onclick }, label);

/**
 * Labelled rows. A row with no value is left out.
 * @param {[label: string, value: Child | Child[]][]} rows
 */
export const facts = (rows) =>
  h('dl', { class: 'facts' },
    rows.filter(([, value]) => value).map(([label, value]) => h('div', {}, h('dt', {}, label), h('dd', {}, value))));

/**
 * Content that is made only once it is opened.
 * @param {Child | Child[]} summary
 * @param {() => Node} render
 */
export function disclosure(summary, render) {
  const details = h('details', {}, h('summary', {}, summary));
  details.addEventListener('toggle', () => details.append(render()), { once: true });
  return details;
}

/**
 * A table that becomes a list of labelled values at phone width.
 * @param {string[]} columns
 * @param {Element} body
 */
export const table = (columns, body) =>
  h('table', {}, h('thead', {}, h('tr', {}, columns.map((name) => h('th', { scope: 'col' }, name)))), body);

/**
 * @param {string[]} columns
 * @param {(Child | Child[])[]} cells
 */
export const tableRow = (columns, cells) =>
  h('tr', {}, cells.map((cell, i) => h('td', { 'data-label': columns[i] }, h('div', {}, cell))));

/** @import { Child } from '../lib/dom.js' */
import { fill, h } from '../lib/dom.js';

export const toastArea = h('div', { class: 'toast-area', role: 'status' });
let timer = 0;

/** @param {...Child} content */
export function toast(...content) {
  fill(toastArea, h('p', { class: 'toast' }, content));
  clearTimeout(timer);
  timer = setTimeout(() => fill(toastArea), 8000);
}

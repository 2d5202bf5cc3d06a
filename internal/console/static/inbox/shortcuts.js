import { h } from '../lib/dom.js';

export const shortcutHints = () =>
  h('p', { class: 'hints muted' }, [['j k', 'move'], ['a', 'allow'], ['d', 'deny'], ['e', 'edit'], ['r', 'reason']].map(
    ([keys = '', meaning]) => h('span', {}, keys.split(' ').map((key) => h('kbd', {}, key)), meaning)));

/**
 * j and k move between cards. Any other key works the control that names it in aria-keyshortcuts, on the card in focus.
 * @param {HTMLElement} list
 * @param {AbortSignal} signal
 */
export function listenForShortcuts(list, signal) {
  addEventListener('keydown', (event) => {
    const target = event.target instanceof HTMLElement ? event.target : document.body;
    const card = target.closest('article');
    if (event.key === 'Escape') return card?.focus();
    if (event.ctrlKey || event.metaKey || event.altKey || target.matches('textarea, select, input:not([type=radio], [type=checkbox])')) return;
    if (event.key === 'j' || event.key === 'k') {
      const next = card ? (event.key === 'j' ? card.nextElementSibling : card.previousElementSibling) : list.firstElementChild;
      if (!(next instanceof HTMLElement)) return;
      next.focus({ preventScroll: true });
      next.scrollIntoView({ block: next.offsetHeight > innerHeight ? 'start' : 'nearest' });
    } else if (/^[a-z]$/.test(event.key) && !event.repeat && !list.classList.contains('settling')) {
      const control = card?.querySelector(`[aria-keyshortcuts="${event.key}"]`);
      if (!(control instanceof HTMLElement)) return;
      event.preventDefault();
      control.focus();
      control.click();
    }
  }, { signal });
}

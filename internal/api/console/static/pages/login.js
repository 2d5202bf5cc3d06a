/** @import { Identity } from '../../wire' */
import { ApiError, logIn, messageOf } from '../lib/api.js';
import { fill, h } from '../lib/dom.js';
import { code, problemLine } from '../parts/layout.js';

/**
 * @param {string} reason Why the person is here, if they did not ask to be.
 * @param {(me: Identity) => void} enter
 */
export function loginPage(reason, enter) {
  const token = h('input', { type: 'password', autocomplete: 'off', required: true, autofocus: true });
  const problem = problemLine();
  fill(problem, reason);

  /** @param {Event} event */
  function onsubmit(event) {
    event.preventDefault();
    logIn({ token: token.value }).then(enter, (error) => {
      fill(problem, error instanceof ApiError && error.status === 401 ? 'The daemon does not know that token.' : messageOf(error));
    });
  }

  return h('main', { class: 'login' },
    h('form', { class: 'card stack', onsubmit },
      h('img', { src: '/console/icon.svg', alt: '' }),
      h('h1', {}, 'Log in to toolbus'),
      h('p', { class: 'muted' }, 'Run ', code('toolbus console'), ' for a link that logs you in, or paste the token of an approver or observer.'),
      h('label', { class: 'stack' }, 'Token', token),
      problem,
      h('button', { class: 'primary' }, 'Log in')));
}

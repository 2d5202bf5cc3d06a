// A browser opens at most six connections to a host, so the console's tabs share one stream. The tab that was last
// in front reads it, since one in the background may be frozen.
/** @import { FollowedEvents, Update } from './stream.js' */
import { parse } from './json.js';
import { follow } from './stream.js';

/** @typedef {FollowedEvents & {connection: boolean}} LiveEvents */

const hub = new EventTarget();

/**
 * Listens to an event, or to the connection coming and going, until the signal ends.
 * @template {keyof LiveEvents} Name
 * @param {Name} name
 * @param {(data: LiveEvents[Name]) => void} listener
 * @param {AbortSignal} signal
 */
export function on(name, listener, signal) {
  hub.addEventListener(name, (event) => listener(/** @type {CustomEvent} */ (event).detail), { signal });
}

/** @param {AbortSignal} signal */
export function goLive(signal) {
  const tabs = new BroadcastChannel('toolbus.events');
  let cursor = 'now';
  /** @type {boolean | undefined} */
  let connected;
  /** @type {AbortController | undefined} */
  let turn;

  /** @param {Update} update */
  function dispatch(update) {
    cursor = update.cursor;
    if (update.connected !== connected) hub.dispatchEvent(new CustomEvent('connection', { detail: (connected = update.connected) }));
    for (const text of update.events) {
      const { type, data } = /** @type {{type: string, data: unknown}} */ (parse(text));
      hub.dispatchEvent(new CustomEvent(type.replace(/^toolbus\.|\.v1$/g, ''), { detail: data }));
    }
  }

  /** @param {Update} update */
  function share(update) {
    tabs.postMessage(update);
    dispatch(update);
  }

  /** @param {boolean} steal */
  function takeTurn(steal) {
    turn?.abort();
    const own = (turn = new AbortController());
    const options = steal ? { steal } : { signal: own.signal };
    navigator.locks.request('toolbus.stream', options, () => follow(cursor, share, own.signal)).catch(() => {
      if (!own.signal.aborted) takeTurn(false);
    });
  }

  signal.addEventListener('abort', () => {
    turn?.abort();
    tabs.close();
  });
  // Locks need HTTPS or localhost. Elsewhere each tab has a stream of its own.
  if (!navigator.locks) return void follow(cursor, dispatch, signal);
  tabs.onmessage = (message) => dispatch(message.data);
  document.addEventListener('visibilitychange', () => document.hidden || takeTurn(true), { signal });
  takeTurn(true);
}

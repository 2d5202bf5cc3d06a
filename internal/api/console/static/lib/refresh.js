import { ApiError, messageOf } from './api.js';
import { fill } from './dom.js';
import { on } from './live.js';

const shortestPause = 250;

/**
 * Loads now, at intervals while the tab is in front, and after a reconnect. Loads never overlap, and slow ones
 * are repeated less often, so that neither a burst of events nor a long search keeps the daemon busy.
 * @param {() => Promise<void>} load
 * @param {{every: number, signal: AbortSignal, problem?: Element}} options `problem` shows why a load failed.
 * @returns {() => void} Asks for a load soon.
 */
export function keepFresh(load, { every, signal, problem }) {
  let busy = false;
  let stale = false;
  let restUntil = 0;

  async function refresh() {
    stale = true;
    if (busy) return;
    busy = true;
    while (stale && !signal.aborted) {
      stale = false;
      const started = performance.now();
      const trouble = await load().then(() => '', describe);
      if (problem) fill(problem, trouble);
      restUntil = performance.now() + Math.min(10 * every, 5 * (performance.now() - started));
      await new Promise((resolve) => setTimeout(resolve, shortestPause));
    }
    busy = false;
  }

  const refreshIfSeen = () => void (document.hidden || refresh());
  const timer = setInterval(() => !busy && performance.now() > restUntil && refreshIfSeen(), every);
  signal.addEventListener('abort', () => clearInterval(timer));
  document.addEventListener('visibilitychange', refreshIfSeen, { signal });
  on('connection', (connected) => connected && refresh(), signal);
  refresh();
  return refresh;
}

/** @param {unknown} error The banner says when the daemon is out of reach, and a search that was dropped is no news. */
const describe = (error) =>
  (error instanceof ApiError && error.status === 0) || (error instanceof DOMException && error.name === 'AbortError') ? '' : messageOf(error);

/** @import { BatchRef, Identity } from '../../wire' */

/**
 * What a page is given. Its signal ends when the person leaves it.
 * @typedef {{id: string, query: URLSearchParams, me: Identity, signal: AbortSignal}} Visit
 */

/** Reads #/page/id?query. */
export function currentRoute() {
  const [path = '', ...query] = location.hash.replace(/^#\/?/, '').split('?');
  const [page = '', id = ''] = path.split('/');
  return { page, id: decode(id), query: new URLSearchParams(query.join('?')) };
}

/** @param {string} text */
function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/**
 * @param {string} path
 * @param {Record<string, string | undefined>} [query]
 */
export function link(path, query = {}) {
  const search = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) if (value) search.set(name, value);
  return `#/${path}${String(search) && '?' + search}`;
}

/** @param {string} id */
export const promptLink = (id) => link('inbox/' + encodeURIComponent(id));

/** @param {BatchRef} ref */
export const batchLink = ({ agent, session_id, batch_id }) => link('activity/batch', { agent, session_id, batch_id });

/** @param {{agent?: string, session_id?: string}} ref */
export const sessionLink = ({ agent, session_id }) => link('activity', { agent, session_id });

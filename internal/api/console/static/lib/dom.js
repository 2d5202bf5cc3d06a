import { escapeHidden, reveal } from './hidden.js';

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {Record<string, string | boolean | undefined | ((event: Event) => unknown)>} Attributes */

/**
 * Makes an element. A string is only ever text, with its hidden characters shown. A function is an event's listener.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes]
 * @param {...(Child | Child[])} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') element.addEventListener(name.slice('on'.length), value);
    else if (value === true) element.setAttribute(name, '');
    else if (typeof value === 'string') element.setAttribute(name, name === 'title' ? escapeHidden(value) : value);
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's content.
 * @param {Element} element
 * @param {...(Child | Child[])} children
 */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) {
    if (child) element.append(typeof child === 'string' ? reveal(child) : child);
  }
}

/**
 * Leaves a field alone if it has the value already, which keeps its cursor and its undo history.
 * @param {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement} field
 * @param {string} value
 */
export function setValue(field, value) {
  if (field.value !== value) field.value = value;
}

/**
 * For a button that removes its own row: the second click of a double click would land on the row that moves up.
 * @param {() => unknown} act
 * @returns {(event: Event) => unknown}
 */
export const singleClick = (act) => (event) => (event instanceof MouseEvent && event.detail > 1) || act();

/** @type {WeakMap<Element, string>} */
const keys = new WeakMap();

/**
 * Makes the parent hold an element per item. Those whose key is unchanged stay as they are, with their focus,
 * selection and unsent input.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item) => Element} render
 * @param {(item: Item) => string} [keyOf]
 * @returns {boolean} Whether any element was removed, or put in front of another.
 */
export function reconcile(parent, items, render, keyOf = JSON.stringify) {
  const wanted = new Map(items.map((item) => [keyOf(item), item]));
  /** @type {Map<string, Element>} */
  const kept = new Map();
  let shifted = false;
  for (const child of [...parent.children]) {
    const key = keys.get(child);
    if (key !== undefined && wanted.has(key)) {
      kept.set(key, child);
    } else {
      child.remove();
      shifted = true;
    }
  }
  let next = parent.firstElementChild;
  for (const [key, item] of wanted) {
    const element = kept.get(key) ?? render(item);
    keys.set(element, key);
    if (element === next) {
      next = element.nextElementSibling;
    } else {
      shifted ||= next !== null;
      parent.insertBefore(element, next);
    }
  }
  return shifted;
}

/**
 * Redraws an element's one child, if what it shows has changed.
 * @template Value
 * @param {Element} parent
 * @param {Value} value
 * @param {(value: Value) => Element} render
 */
export const show = (parent, value, render) => void reconcile(parent, [value], render);

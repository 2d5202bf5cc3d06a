// Nothing is answered unseen: a card takes an answer only while the person can be looking at it.
import { toast } from '../parts/toast.js';

// A card that has just moved or appeared takes no answer for this long, since the click or key was meant for another.
const lockTime = 500;
// How far apart, in pixels, two taps of a finger on "the same spot" may land.
const fingerWidth = 32;

/** @type {WeakMap<Element, number>} */
const unlockTimers = new WeakMap();

/** @param {Element} card */
export function lockBriefly(card) {
  card.classList.add('just-moved');
  clearTimeout(unlockTimers.get(card));
  unlockTimers.set(card, setTimeout(() => card.classList.remove('just-moved'), lockTime));
}

/** The part of the window that neither the banner nor a phone's row of pages covers. */
export function viewBounds() {
  const banner = document.querySelector('.banner')?.getBoundingClientRect();
  const pages = document.querySelector('nav');
  const covered = pages && getComputedStyle(pages).position === 'fixed';
  return { top: banner?.bottom ?? 0, bottom: covered ? pages.getBoundingClientRect().top : innerHeight };
}

/** @param {Element} element */
export function heightInView(element) {
  const [box, view] = [element.getBoundingClientRect(), viewBounds()];
  return Math.max(0, Math.min(box.bottom, view.bottom) - Math.max(box.top, view.top));
}

/** @param {HTMLElement} element */
const isWhollyInView = (element) => heightInView(element) >= element.offsetHeight - 2;

/** The tap that last answered a card, until the person touches some other place. @type {{card: Element, x: number, y: number} | undefined} */
let lastTap;

addEventListener('pointerdown', ({ clientX, clientY }) => {
  if (lastTap && Math.hypot(clientX - lastTap.x, clientY - lastTap.y) > fingerWidth) lastTap = undefined;
}, { capture: true });

/**
 * Whether a click or key may answer the card. If not, this shows the person what they were about to answer.
 * @param {HTMLElement} card
 * @param {HTMLElement | undefined} end For a yes, the button, which stands below all that there is to read.
 * @param {MouseEvent} click
 */
export function takesAnswer(card, end, click) {
  if (card.classList.contains('just-moved')) return false;
  if (click.detail === 0) return takesKey(card, end);
  const repeated = lastTap !== undefined && lastTap.card !== card;
  const touched = click instanceof PointerEvent && click.pointerType === 'touch';
  lastTap = touched && !repeated ? { card, x: click.clientX, y: click.clientY } : undefined;
  if (repeated) showInstead(card, 'Nothing was sent: that tap landed on another card.');
  return !repeated;
}

/**
 * A key goes to the card in focus, wherever the page has been scrolled since.
 * @param {HTMLElement} card
 * @param {HTMLElement | undefined} end
 */
function takesKey(card, end) {
  if (isWhollyInView(card)) return true;
  const { top, bottom } = viewBounds();
  const room = bottom - top;
  if (heightInView(card) < Math.min(card.offsetHeight * 0.8, room / 3)) {
    showInstead(card, 'Nothing was sent: the chosen card was out of view.');
    return false;
  }
  if (!end || isWhollyInView(end)) return true;
  scrollBy(0, Math.min(0.8 * room, card.getBoundingClientRect().bottom - bottom + 16));
  toast('Nothing was sent: there is more of this card to see.');
  return false;
}

/**
 * @param {HTMLElement} card
 * @param {string} why
 */
function showInstead(card, why) {
  if (!isWhollyInView(card)) {
    card.scrollIntoView({ block: 'start' });
    lockBriefly(card);
  }
  toast(why);
}

import { h } from '../lib/dom.js';
import { escapeHidden } from '../lib/hidden.js';
import { on } from '../lib/live.js';
import { promptLink } from '../lib/route.js';
import { icon } from '../parts/icon.js';
import { toast } from '../parts/toast.js';

const settingKey = 'toolbus.notify';
const supported = 'Notification' in window && isSecureContext;
const enabled = () => supported && Notification.permission === 'granted' && localStorage.getItem(settingKey) === 'on';

/**
 * Notifications leave the arguments out, since they show on a locked screen.
 * @param {AbortSignal} signal
 */
export function notifyOfPrompts(signal) {
  let last = -Infinity;
  on('permission.requested', (prompt) => {
    if (!enabled() || document.hasFocus() || performance.now() - last < 3000) return;
    last = performance.now();
    const notification = new Notification(escapeHidden(`${prompt.agent} is waiting for your answer`), {
      body: escapeHidden(prompt.calls.map((call) => call.name).join(', ')), tag: prompt.prompt_id,
    });
    notification.onclick = () => {
      focus();
      location.hash = promptLink(prompt.prompt_id);
    };
  }, signal);
}

export function notificationSwitch() {
  async function onclick() {
    const turnOn = !enabled();
    if (turnOn && (await Notification.requestPermission()) !== 'granted') toast('The browser blocks notifications from this site.');
    localStorage.setItem(settingKey, turnOn ? 'on' : 'off');
    button.setAttribute('aria-pressed', String(enabled()));
  }
  const button = h('button', { type: 'button', 'aria-pressed': String(enabled()), onclick }, icon('bell'), 'Notify me');
  return supported && button;
}

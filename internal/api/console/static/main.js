/** @import { Identity } from '../wire' */
import { ApiError, hasLogin, logIn, messageOf, session, whoAmI } from './lib/api.js';
import { fill, h } from './lib/dom.js';
import { currentRoute } from './lib/route.js';
import { loginPage } from './pages/login.js';
import { emptyState } from './parts/layout.js';
import { shell } from './shell.js';

/** @type {AbortController | undefined} */
let loggedIn;

/** @param {Identity} me */
function enter(me) {
  loggedIn?.abort();
  loggedIn = new AbortController();
  fill(document.body, shell(me, loggedIn.signal));
}

function askToLogIn(problem = '') {
  loggedIn?.abort();
  loggedIn = undefined;
  document.title = 'Log in · toolbus';
  fill(document.body, loginPage(problem, enter));
}

async function start() {
  const { page, id } = currentRoute();
  let problem = '';
  if (page === 'login') {
    history.replaceState(null, '', '#/inbox');
    problem = await logIn({ code: id }).then(() => '', messageOf);
  }
  if (!hasLogin()) return askToLogIn(problem);
  try {
    enter(await whoAmI());
  } catch (error) {
    if (!(error instanceof ApiError && error.daemonAway)) return askToLogIn(problem);
    fill(document.body, h('main', {}, emptyState('alert', 'The daemon is not answering', 'The console opens as soon as it does.')));
    setTimeout(start, 1000);
  }
}

let leaving = false;

session.addEventListener('leaving', () => {
  if (!leaving) askToLogIn('This browser is logged out, but the daemon has not confirmed that the login has ended. Keep this page open until it does.');
  leaving = true;
});
session.addEventListener('ended', () => {
  if (loggedIn || leaving) askToLogIn(hasLogin() ? 'Your login has ended or expired, or its token was changed.' : '');
  leaving = false;
});
addEventListener('hashchange', () => currentRoute().page === 'login' && start());
start();

// Requests to the server.

/** The server's own words on why it will not do something. */
export class Refusal extends Error {
  constructor(words, status) {
    super(words);
    this.gone = status === 404;
  }
}

export async function request(method, path, body, options = {}) {
  const response = await fetch(`api/${path}`, { method, body: body && JSON.stringify(body), ...options });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: "Something went wrong. The terminal says what." }));
  throw new Refusal(error, response.status);
}

export async function json(...parts) {
  const response = await request(...parts);
  return response.status === 204 ? null : response.json();
}

/** Makes `work` run one at a time. Calls that come meanwhile become one more run. Each resolves when all is done. */
export function coalesced(work) {
  let running = null;
  let again = false;
  async function run() {
    try {
      while (again) {
        again = false;
        await work();
      }
    } finally {
      running = null;
    }
  }
  return () => {
    again = true;
    running ??= Promise.resolve().then(run);
    return running;
  };
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

export const constants = await json("GET", "constants");

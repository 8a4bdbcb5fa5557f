/** @import { ApiError, Reply } from "./types.js" */
import { askForToken } from "../components/token-dialog.js";
import { parseExactly } from "./values.js";

/** @param {string} [api] "typed", or else the generic API. */
export const endpointOf = (api) => new URL(api === "typed" ? "graphql/typed" : "graphql", location.href);

const TOKEN_KEY = "lanceql.token";

// The token lasts as long as the tab. Where storage is blocked, it lasts as long as the page.
let token = "";
try {
  token = sessionStorage.getItem(TOKEN_KEY) ?? "";
} catch {
  token = "";
}

/** @returns {Record<string, string>} */
export const authorization = () => (token ? { Authorization: `Bearer ${token}` } : {});

/**
 * The same for HTTP. A header is bytes, which fetch takes one to a character, and the server compares UTF-8.
 * @returns {Record<string, string>}
 */
export const authorizationHeader = () =>
  token ? { Authorization: `Bearer ${String.fromCharCode(...new TextEncoder().encode(token))}` } : {};

/** @type {Promise<void> | undefined} */
let asking;

/**
 * @param {string} entered
 * @returns {boolean} Whether it will outlast a reload.
 */
function keepToken(entered) {
  token = entered;
  try {
    sessionStorage.setItem(TOKEN_KEY, token);
    return true;
  } catch {
    return false;
  }
}

/** Whether the page may be showing what an earlier token, or none, was allowed to see. */
let hasAnswers = false;

/** @param {string} entered */
function useToken(entered) {
  if (keepToken(entered) && hasAnswers) location.reload();
}

/** Requests that are refused together share one prompt. */
function replaceToken() {
  asking ??= askForToken({ refused: token !== "" }).then((entered) => {
    asking = undefined;
    useToken(entered);
  });
  return asking;
}

/** Lets a role's user give another token, or none. */
export const changeToken = () => askForToken({ refused: false, optional: true }).then(useToken);

/** A failure with one of the API's codes. */
export class RequestError extends Error {
  /** @param {ApiError} error */
  constructor(error) {
    super(error.message);
    this.code = error.extensions?.code;
    this.position = error.extensions?.position;
  }
}

/** @param {string} message What is wrong with the address. */
export const badLink = (message) => new RequestError({ message, extensions: { code: "BAD_INPUT" } });

/**
 * Runs a query. GraphQL errors are part of the reply. Once the signal is aborted this only ever rejects,
 * which is what keeps a slow reply from overwriting a newer one.
 * @param {string} query
 * @param {AbortSignal} [signal]
 * @param {{ variables?: object, api?: string }} [options]
 * @returns {Promise<Reply>}
 */
export async function request(query, signal, { variables, api } = {}) {
  for (;;) {
    const [started, sentToken] = [performance.now(), token];
    const response = await fetch(endpointOf(api), {
      method: "POST",
      headers: { "Content-Type": "application/json", Accept: "application/json", ...authorizationHeader() },
      body: JSON.stringify({ query, variables }),
      signal,
    }).catch(() => undefined);
    const body = await response
      ?.text()
      .then(parseExactly)
      .catch(() => undefined);
    signal?.throwIfAborted();
    // A token whose role the server does not have is 403.
    if (response?.status === 401 || (response?.status === 403 && sentToken)) {
      if (token === sentToken) await replaceToken();
      continue;
    }
    if (!body?.data && !body?.errors) {
      const message = response
        ? `The server answered ${response.status}, with no GraphQL result.`
        : "The server cannot be reached.";
      throw new RequestError({ message, extensions: { code: "UNAVAILABLE" } });
    }
    hasAnswers = true;
    const milliseconds = performance.now() - started;
    return { query, variables, api, data: body.data, errors: body.errors ?? [], cost: body.extensions?.cost, milliseconds };
  }
}

/**
 * Gives the value at a path in a reply, or throws the error that made it null.
 * @param {Reply} reply
 * @param {string[]} path
 */
export function need(reply, ...path) {
  const value = path.reduce((parent, key) => parent?.[key], reply.data);
  if (value != null) return value;
  throw new RequestError(errorAt(reply, ...path) ?? reply.errors[0] ?? { message: `The server gave no ${path.at(-1)}.` });
}

/**
 * Finds an error at a path, above it or beneath it.
 * @param {Reply} reply
 * @param {(string | number)[]} path
 */
export function errorAt(reply, ...path) {
  return reply.errors.find((error) => (error.path ?? []).every((key, i) => i >= path.length || String(key) === String(path[i])));
}

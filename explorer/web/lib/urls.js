// Signed URLs: where to fetch them, and how they are kept from expiring.

/** @import { Media, Reply } from "./types.js" */
import { request } from "./api.js";
import { catalog } from "./catalog.js";

const SIGNED = /^https?:\/\/[^?#]*(\/(?:blobs|exports)\/.*)$/;

/** @param {unknown} value */
export const isSignedUrl = (value) => typeof value === "string" && SIGNED.test(value);

/**
 * Moves a signed URL beside this page. It is valid on every replica, so this holds behind any proxy or path
 * prefix, and no value in a table can make the page fetch from another host.
 * @param {string | null | undefined} url
 */
export function nearby(url) {
  const route = SIGNED.exec(url ?? "")?.[1];
  return route ? new URL(`.${route}`, location.href).href : "";
}

/** @type {WeakMap<object, (() => void)[]>} */
const listeners = new WeakMap();

/**
 * Calls back after a blob's URLs have been replaced.
 * @param {Media} media
 * @param {() => void} listener
 */
export function onRenewal(media, listener) {
  listeners.set(media, [...(listeners.get(media) ?? []), listener]);
}

/**
 * Runs a query again each half lifetime, and moves the new URLs into its first reply. It counts from our own
 * clock, which may differ from the server's, and polls it, because a timer stops while a laptop sleeps.
 * @param {Reply} reply A reply for one version of a table.
 * @param {AbortSignal} signal
 */
export async function keepUrlsFresh(reply, signal) {
  const settings = await catalog().catch(() => undefined);
  if (!settings || signal.aborted) return;
  const period = (settings.server.urlLifetimeSeconds * 1000) / 2;
  const tick = Math.min(period / 4, 5000);
  let due = Date.now() - reply.milliseconds + period;
  async function renew() {
    due = Date.now() + period;
    const fresh = await request(reply.query, signal).catch(() => undefined);
    if (fresh?.data?.table) adoptUrls(reply.data, fresh.data);
    else due = Date.now() + 2 * tick;
  }
  const timer = setInterval(() => Date.now() >= due && renew(), tick);
  signal.addEventListener("abort", () => clearInterval(timer));
  whenUrlsEnd(signal, renew);
}

/** @type {Set<() => Promise<void>>} */
const renewers = new Set();
const renewAll = () => Promise.all([...renewers].map((renew) => renew()));

/**
 * Calls back when the page's URLs may have stopped working, until the signal is aborted.
 * @param {AbortSignal} signal
 * @param {() => Promise<void>} renew
 */
export function whenUrlsEnd(signal, renew) {
  renewers.add(renew);
  signal.addEventListener("abort", () => renewers.delete(renew));
}

const RENEWAL_DELAY_MS = 1000;
/** @type {number | undefined} */
let scheduled;

/** Renews every URL on the page. A server that has no key of its own makes a new one each time it starts. */
export function renewSoon() {
  scheduled ??= setTimeout(() => ((scheduled = undefined), renewAll()), RENEWAL_DELAY_MS);
}

/** @type {WeakSet<object>} The blobs that failed while the server was away, which are worth trying at the same URL. */
const unreached = new WeakSet();

/**
 * Whether a URL is refused, or has no server to answer it.
 * @param {Media} media
 */
async function isDead(media) {
  const response = await fetch(nearby(media.url), { method: "HEAD", cache: "no-store" }).catch(() => undefined);
  if (!response) unreached.add(media);
  return !response || response.status === 403;
}

/**
 * Brings on a renewal if a blob failed to load because of its URL, and not of its content.
 * @param {Media} media
 */
export async function recover(media) {
  if (await isDead(media)) renewSoon();
}

/**
 * Gives a URL that works, or else the browser would save an error page under the file's name.
 * @param {Media} media
 */
export async function workingDownloadUrl(media) {
  if (!(await isDead(media))) return nearby(media.downloadUrl);
  await renewAll();
  return (await isDead(media)) ? undefined : nearby(media.downloadUrl);
}

/**
 * @param {any} held
 * @param {any} fresh
 */
function adoptUrls(held, fresh) {
  if (!held || !fresh || typeof held !== "object" || held.rowId !== fresh.rowId) return;
  if (!isSignedUrl(held.url)) return Object.keys(held).forEach((key) => adoptUrls(held[key], fresh[key]));
  if (!isSignedUrl(fresh.url) || (!unreached.delete(held) && fresh.url === held.url)) return;
  Object.assign(held, fresh);
  listeners.get(held)?.forEach((listener) => listener());
}

/** @import { Table } from "./types.js" */
import { authorization, endpointOf, request } from "./api.js";
import { call, tableQuery } from "./queries.js";
import { renewSoon } from "./urls.js";

const [FIRST_RETRY_MS, LAST_RETRY_MS] = [1000, 30_000];

/**
 * Reports a table's latest version, now and after each commit. It subscribes over a WebSocket, because a stream of
 * events would hold one of the six connections that a browser allows a host, and media needs those. Each attempt
 * to connect also asks once, so behind a proxy that passes no WebSocket this becomes polling.
 * @param {Table} table
 * @param {AbortSignal} signal
 * @param {(version: number, isChange: boolean) => void} onLatest A change with no higher version is a table made anew.
 */
export function watchLatestVersion({ name, branch }, signal, onLatest) {
  let retryMs = FIRST_RETRY_MS;
  let hasConnected = false;
  /** @type {WebSocket | undefined} */
  let socket;

  /** @type {(version: number | undefined, isChange: boolean) => unknown} */
  const tell = (version, isChange) => version && !signal.aborted && onLatest(version, isChange);

  async function ask() {
    const reply = await request(tableQuery("Latest", { name, branch }, "version"), signal).catch(() => undefined);
    tell(reply?.data?.table?.version, false);
  }

  function connect() {
    if (signal.aborted) return;
    const opened = (socket = new WebSocket(endpointOf().href.replace(/^http/, "ws"), "graphql-transport-ws"));
    const send = (/** @type {object} */ message) => opened.send(JSON.stringify(message));
    opened.onopen = () => (signal.aborted ? opened.close() : send({ type: "connection_init", payload: authorization() }));
    opened.onmessage = (event) => {
      const { type, payload } = JSON.parse(event.data);
      if (type === "connection_ack") {
        send({
          id: "1",
          type: "subscribe",
          payload: { query: `subscription { ${call("tableChanged", { name, branch })} { version } }` },
        });
        ask();
        if (hasConnected) renewSoon();
        hasConnected = true;
      } else if (type === "next" && payload.data?.tableChanged) {
        retryMs = FIRST_RETRY_MS;
        tell(payload.data.tableChanged.version, true);
      } else if (type === "ping") send({ type: "pong" });
      else if (type === "error" || type === "complete") opened.close();
    };
    opened.onclose = () => {
      if (signal.aborted) return;
      ask();
      setTimeout(connect, retryMs);
      retryMs = Math.min(2 * retryMs, LAST_RETRY_MS);
    };
  }

  // Closing a socket that is still connecting logs a warning, so that one closes itself once open.
  signal.addEventListener("abort", () => socket?.readyState === WebSocket.OPEN && socket.close());
  connect();
}

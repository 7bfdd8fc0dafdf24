// The base of a scripted model: an HTTP server on loopback that records what it is asked.
import { once } from "node:events";
import http from "node:http";
import { text } from "node:stream/consumers";

/**
 * Serves `handle({ method, url, headers, body }, response)`, with `body` parsed as JSON, until the
 * test `t` ends; with no `t`, call `close`. What `handle` throws is answered with status 400, which
 * hosts do not retry, and is thrown again by `close`.
 */
export async function serve(t, handle) {
  const requests = [];
  const errors = [];
  const server = http.createServer(async (incoming, response) => {
    // A host that is ended in the middle of a request is no fault of the script.
    const raw = await text(incoming).catch(() => undefined);
    if (raw === undefined) return;
    try {
      const { method, url, headers } = incoming;
      const request = { method, url, headers, body: raw ? JSON.parse(raw) : undefined };
      requests.push(request);
      await handle(request, response);
    } catch (error) {
      errors.push(error);
      if (!response.headersSent) response.writeHead(400);
      response.end(String(error));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = () => {
    server.close();
    server.closeAllConnections();
    if (errors.length > 0) throw errors[0];
  };
  t?.after(close);
  return { url: `http://127.0.0.1:${server.address().port}`, requests, close };
}

/** Answers with server-sent events. A string is sent as it is; an object's `type` names its event. */
export function sendEvents(response, events) {
  response.writeHead(200, { "content-type": "text/event-stream" });
  for (const event of events) {
    if (event.type) response.write(`event: ${event.type}\n`);
    response.write(`data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  }
  response.end();
}

export function sendJson(response, value, status = 200) {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(value));
}

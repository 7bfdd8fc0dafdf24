// JSON-RPC over a host's stdin and stdout, as an editor speaks it.
import assert from "node:assert/strict";
import readline from "node:readline";

/** `call` asks the host. `asked` gives the parameters of the first message of a method that it sends. */
export function connect({ child, done }) {
  const waiting = new Map();
  const send = (message) => child.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  const ended = () => done.then(({ stderr }) => assert.fail(`the host ended: ${stderr}`));
  const next = (key) => Promise.race([new Promise((resolve) => waiting.set(key, resolve)), ended()]);
  readline.createInterface({ input: child.stdout }).on("line", (line) => {
    const message = JSON.parse(line);
    waiting.get(message.method ?? message.id)?.(message);
  });
  let lastId = 0;
  return {
    send,
    asked: async (method) => (await next(method)).params,
    async call(method, params) {
      send({ id: ++lastId, method, params });
      const { result, error } = await next(lastId);
      assert.equal(error, undefined);
      return result;
    },
  };
}

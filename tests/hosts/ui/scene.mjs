// Four scripted agents at work on a small service: what the screenshot in the docs shows.
import { until } from "../lib/process.mjs";
import { ONEPEN } from "../lib/scratch.mjs";

export const FILES = {
  "README.md": "# Shop API\n\nOrders and payments over HTTP.\n",
  "src/db/orders.ts": "export const findOrders = (db, user) =>\n  db.query(`select * from orders where user_id = $1`, [user]);\n",
  "src/payments/charge.ts": "export async function charge(order) {\n  return gateway.post('/charge', order);\n}\n",
  "src/payments/refund.ts": "export async function refund(order) {\n  return gateway.post('/refund', order);\n}\n",
  "test/run.js": "process.stdin.resume();\n",
  "src/routes.ts": `import { Router } from "./http";
import { findOrders } from "./db/orders";
import { charge } from "./payments/charge";

export const routes = new Router();

routes.get("/orders", async (request) => {
  const orders = await findOrders(db, request.user);
  return { orders };
});

routes.get("/orders/:id", async (request) => {
  return findOrder(db, request.params.id);
});

routes.post("/orders/:id/pay", async (request) => {
  const order = await findOrder(db, request.params.id);
  return charge(order);
});
`,
};

export async function play(ui) {
  const cast = [
    ["claude-otter", "Paginate the orders endpoint"],
    ["codex-heron", "Make payments safe to retry"],
    ["dsh-lynx", "Add a rate limit to every route"],
    ["gemini-finch", "Bring the docs up to date"],
  ];
  const agents = [];
  for (const [name, task] of cast) {
    agents.push(await ui.join(name, name.split("-")[0]));
    await agents.at(-1).ok("sessions", { task });
  }
  const [otter, heron, lynx, finch] = agents;
  const write = (agent, file_path, content) => agent.ok("write", { file_path, content });

  await otter.edit("src/db/orders.ts", "(db, user)", "(db, user, page)");
  await heron.ok("claim_files", { paths: ["src/payments"], reason: "Moving to idempotency keys", ttl_seconds: 600 });
  await write(heron, "src/payments/keys.ts", "export const keyOf = (order) => `order-${order.id}`;\n");
  await write(lynx, "src/limit.ts", "export const limit = (perMinute) => new Bucket(perMinute);\n");
  await finch.edit("README.md", "over HTTP.", "over HTTP. See docs/api.md.");
  await heron.edit("src/payments/charge.ts", "order);", "order, keyOf(order));");
  await lynx.edit("src/routes.ts", "new Router();", "new Router().use(limit(60));");
  await write(otter, "src/db/cursor.ts", "export const cursorOf = (row) => btoa(row.id);\n");
  await lynx.ok("read", { file_path: "src/payments/refund.ts" });
  await lynx.call("edit", { file_path: "src/payments/refund.ts", old_string: "gateway", new_string: "limited" });
  await lynx.ok("message", { to: "codex-heron", text: "I need refund.ts when you are done." });
  await heron.edit("src/payments/refund.ts", "order);", "order, keyOf(order));");
  await heron.ok("message", { to: "dsh-lynx", text: "The tests are running. Then it is yours." });
  await write(finch, "docs/api.md", "# API\n");
  await heron.edit("src/routes.ts", "charge(order)", "charge(order, request.headers.key)");
  await write(otter, "test/orders.test.ts", "test('pages', () => {});\n");
  await finch.edit("docs/api.md", "# API\n", "# API\n\n## GET /orders\n");
  await lynx.edit("src/limit.ts", "(perMinute) =>", "(perMinute = 60) =>");
  await otter.ok("read", { file_path: "src/routes.ts" });
  await otter.ok("apply_patch", {
    patch: `*** Begin Patch
*** Update File: src/routes.ts
@@
 import { Router } from "./http";
+import { cursorOf } from "./db/cursor";
 import { findOrders } from "./db/orders";
@@
 routes.get("/orders", async (request) => {
-  const orders = await findOrders(db, request.user);
-  return { orders };
+  const orders = await findOrders(db, request.user, request.query.after);
+  return { orders, next: cursorOf(orders.at(-1)) };
 });
*** Update File: src/db/orders.ts
@@
-export const findOrders = (db, user, page) =>
-  db.query(\`select * from orders where user_id = $1\`, [user]);
+export const findOrders = (db, user, after) =>
+  db.query(\`select * from orders where user_id = $1 and id > $2\`, [user, after]);
*** End Patch`,
  });
  await otter.ok("message", { to: "gemini-finch", text: "GET /orders now returns a `next` cursor." });
  await otter.ok("claim_files", { paths: ["src/db/orders.ts"], ttl_seconds: 300 });

  await lynx.ok("sessions");
  lynx.call("wait", { paths: ["src/payments/refund.ts"], timeout_seconds: 170 }).catch(() => {});
  ui.scratch.start(ONEPEN, ["exec", "--session", "codex-heron", "--", "node", "test/run.js"], { keepStdin: true });
  await until("dsh-lynx waits", async () => (await ui.scratch.status()).claims.some(({ waiters }) => waiters.length > 0));
  return agents;
}

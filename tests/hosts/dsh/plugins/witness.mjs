// Tells the test when turns start and end, and lets it answer dsh's requests for approval.
export function apply(ctx, { url }) {
  const tell = (event) => fetch(`${url}/witness`, { method: "POST", body: JSON.stringify(event) }).then((response) => response.json());
  ctx.on("session/event", (session, { type, data }) => {
    if (type.startsWith("turn/")) tell({ type, session: session.id, reason: data.reason }).catch(() => {});
  });
  ctx.on("approval/request", ({ agent }) => tell({ type: "approval", session: agent.id }), { prepend: true });
}

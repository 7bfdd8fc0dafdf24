// Written by onepen, which also removes it.
//
// OpenCode's undo restores whole files from its snapshots, which would wipe other agents' work. With
// the snapshots off it only hides messages, and this takes their changes back through onepen.

/**
 * Returns what to call whenever OpenCode reports a session's record.
 * @param {import("./writers.js").Host} host
 */
export function followUndo({ client, server, caller }) {
  /** @type {Map<string, { messageID: string, partID?: string }>} From where each session's messages are hidden. */
  const reverts = new Map();

  return async (/** @type {{ id: string, revert?: { messageID: string, partID?: string } }} */ { id, revert }) => {
    const earlier = reverts.get(id);
    const point = revert ?? earlier;
    if (!point || (revert?.messageID === earlier?.messageID && revert?.partID === earlier?.partID)) return;
    if (revert) reverts.set(id, revert);
    else reverts.delete(id);

    const { data: message } = await client.session.message({ path: { id, messageID: point.messageID } });
    const part = message?.parts.find((/** @type {{ id: string }} */ { id }) => id === point.partID);
    const who = await caller(id);
    // A new prompt deletes what was hidden, which ends the undo as a redo does.
    if (!message || (point.partID && !part)) return void (await server.ask(who, { op: "keepTakenBack" }));
    const since = revert ? (part?.state?.time?.start ?? part?.time?.start ?? message.info.time.created) : null;
    const { text, isWhole } = await server
      .ask(who, { op: "takeBack", since, withCommands: true })
      .catch((error) => ({ text: `The files may be as they were. ${error.message}`, isWhole: false }));
    const look = isWhole ? { variant: "info" } : { variant: "warning", duration: 30_000 };
    await client.tui.showToast({ body: { title: "onepen", message: text, ...look } });
  };
}

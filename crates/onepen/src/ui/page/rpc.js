// The coordinator's methods, as the server passes them on. crates/protocol defines these types.

/**
 * @typedef {{ code: string, message: string, hint: string }} Refused
 * @typedef {{ path: string, session: string, reason: ?string, expiresInSeconds: number, waiters: string[] }} Claim
 * @typedef {{ path: string, change: string, session: string, reason: string }} Freeze
 * @typedef {{ id: string, session: string, label: string, seconds: number, alone: boolean, background: boolean }} Command
 * @typedef {{ id: number, from: string, to: string[], unread: string[], text: string, at: number }} Message
 * @typedef {"current" | "old" | "new"} Choice
 * @typedef {{ choice: ?Choice, version: ?string, saved: boolean, diff: string }} Candidate
 * @typedef {{ path: string, change: string, reason: string, hunks: string }} Conflict
 * @typedef {{ change?: string, sessions: string[] }} Target A change and whose it is, or all of a session's work.
 * @typedef {{ id: ?string, refusal: ?Refused, files: FileDiff[], conflicts: Conflict[], uncertain: string[] }} Undone
 * @typedef {{ path: string, evidence: string, candidates: Candidate[] }} Disputed
 */

/**
 * @typedef {object} Session
 * @property {string} id
 * @property {string} name
 * @property {string} host
 * @property {?string} parent
 * @property {"running" | "idle" | "awaitingApproval" | "offline"} state
 * @property {?string} task
 * @property {string[]} waitingFor
 * @property {string[]} recentFiles
 */

/**
 * @typedef {object} Change
 * @property {string} id
 * @property {number} seq
 * @property {string} session
 * @property {string} sessionId
 * @property {string} kind
 * @property {"applied" | "rejected" | "unknown"} outcome
 * @property {number} at
 * @property {string[]} paths
 * @property {?Refused} refusal
 * @property {string} [command] The text of the shell command that made it.
 */

/**
 * @typedef {object} FileDiff
 * @property {string} path
 * @property {?string} from
 * @property {"created" | "updated" | "deleted" | "renamed" | "unchanged"} effect
 * @property {?number} oldMode
 * @property {?number} newMode
 * @property {number} added
 * @property {number} removed
 * @property {string} hunks
 * @property {?("binary" | "ignored" | "gone" | "tooLarge")} hidden
 */

/**
 * @typedef {object} Now
 * @property {string} root
 * @property {?string} branch
 * @property {{ sessions: Session[], claims: Claim[], frozen: Freeze[] }} status
 * @property {Command[]} commands
 * @property {{ event: number, mail: number }} latest
 */

/**
 * @typedef {object} Methods Each with its parameters and its result.
 * @property {[{}, Now]} now
 * @property {[{}, {}]} start
 * @property {[{ limit: number, sessions?: string[], path?: string }, { changes: Change[] }]} listChanges
 * @property {[{}, { messages: Message[] }]} listMessages
 * @property {[Target, { files: FileDiff[], kept: FileDiff[] }]} showDiff
 * @property {[Target & { id: string, dryRun?: boolean }, Undone]} undo
 * @property {[{ paths: string[] }, { paths: string[] }]} releaseFiles
 * @property {[{ requestId: string, to: string, text: string }, { to: string[], later: string[] }]} sendMessage
 * @property {[{ path: string }, { change: Change, reason: string, files: Disputed[], seen: string }]} showFreeze
 * @property {[{ path: string, keep: Choice, seen: string }, Change]} resolveFreeze
 */

/** The code of a call that `onepen ui` did not answer. */
export const GONE = "NO_ANSWER";

export class Refusal extends Error {
  /** @param {Refused} refused */
  constructor({ code, message, hint }) {
    super(message);
    this.code = code;
    this.hint = hint;
  }

  /**
   * Anything else that was thrown is a fault of the page, and is thrown on.
   * @param {unknown} error
   */
  static from(error) {
    if (error instanceof Refusal) return error;
    throw error;
  }

  sentences() {
    return `${this.message} ${this.hint}`;
  }
}

/**
 * Whether the refusal is of the link, and not of what was asked.
 * @param {Refused} refused
 */
export function isUnanswered({ code }) {
  return code === GONE || code === "COORDINATOR_UNAVAILABLE";
}

/**
 * @template {keyof Methods} M
 * @param {M} method
 * @param {Methods[M][0]} params
 * @returns {Promise<Methods[M][1]>}
 */
export async function call(method, params) {
  const hint = "If it has ended, run it again, and look there before you repeat an action.";
  const { result, error } = await fetch(method, { method: "POST", body: JSON.stringify(params) })
    .then((response) => response.json())
    .catch(() => ({ error: { code: GONE, message: "`onepen ui` did not answer.", hint } }));
  if (error) throw new Refusal(error);
  return result;
}

/** An id for a request that may be sent twice, as short as those of the other clients. */
export function newId() {
  return crypto.randomUUID().slice(-12);
}

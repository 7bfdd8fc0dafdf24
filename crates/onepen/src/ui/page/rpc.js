// The coordinator's methods, as the server passes them on. crates/protocol defines these types.

/**
 * @typedef {{ code: string, message: string, output?: string, choices?: string[] }} Refused
 * @typedef {{ path: string, session: string, reason: ?string, expiresInSeconds: number, waiters: string[] }} Claim
 * @typedef {{ path: string, change: string, session: string, reason: string }} Freeze
 * @typedef {{ id: string, session: string, label: string, seconds: number, alone: boolean, background: boolean }} Command
 * @typedef {{ id: number, from: string, to: string[], unread: string[], text: string, at: number }} Message
 * @typedef {"current" | "old" | "new"} Choice
 * @typedef {{ choice: ?Choice, version: ?string, saved: boolean, diff: string }} Candidate
 * @typedef {{ path: string, change: string, reason: string, hunks: string }} Conflict
 * @typedef {{ change?: string, sessions: string[], paths?: string[], uncertain?: boolean }} Target A change and whose it is, or all of a session's work.
 * @typedef {{ why: "uncertain" | "tooLarge" | "beingWritten" | "nested", path: string }} LeftOut
 * @typedef {{ id: ?string, refusal: ?Refused, files: FileDiff[], conflicts: Conflict[], leftOut: LeftOut[] }} Undone
 * @typedef {{ path: string, evidence: string, candidates: Candidate[] }} Disputed
 * @typedef {{ change: Change, reason: string, files: Disputed[], seen: string }} Dilemma
 * @typedef {{ path: string, added: number, removed: number, needs: string[], uncertain: boolean }} WorkedOn
 * @typedef {{ session: string, sessionId: string, task: ?string, at: number, files: WorkedOn[] }} Work
 * @typedef {{ branch: string, sessions: string[], lacksSome: boolean }} OnBranch
 * @typedef {"frozen" | "gitConflict" | "syncConflict" | "dropped" | "destroyed" | "putBack" | "approval" | "waiting" | "uncertain"} NeedKind
 * @typedef {{ kind: NeedKind, text: string, session?: string, path?: string, change?: string, alerts?: number[] }} Need
 * @typedef {{ output: string, refusal: ?Refused, choices: string[] }} Ran How one of onepen's commands ended.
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
 * @property {string[]} paths In a list, only the first few.
 * @property {number} [pathCount]
 * @property {?Refused} refusal
 * @property {string} [command] The text of the shell command that made it.
 * @property {string} [undoneBy] The id of the undo that has taken it back.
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
 * @property {?("binary" | "ignored" | "gone" | "tooLarge" | "notKept")} hidden
 * @property {string} digest Differs if what it removes or adds does, wherever in the file that is.
 * @property {boolean} [uncertain] Of work: some of it may be another's.
 * @property {string[]} [needs] Of work: the sessions on whose uncommitted lines it builds.
 */

/**
 * @typedef {object} Now
 * @property {string} root
 * @property {?string} branch
 * @property {{ coordinator: unknown, sessions: Session[], claims: Claim[], frozen: Freeze[] }} status
 * @property {Command[]} commands
 * @property {{ event: number, mail: number }} latest
 */

/**
 * @typedef {object} Methods Each with its parameters and its result.
 * @property {[{}, Now]} now
 * @property {[{}, {}]} start
 * @property {[{}, {}]} noticeFiles
 * @property {[{}, { work: Work[], needs: Need[], nested: string[], branches: OnBranch[] }]} review
 * @property {[{ ids: number[] }, {}]} dismissAlerts
 * @property {[{ sessions: string[], paths: string[], uncertain: boolean, partial: boolean, message: string, branch?: string }, Ran]} commit
 * @property {[{ keep: boolean }, Ran]} sync
 * @property {[{ change: string }, Ran]} undoSync
 * @property {[{ id: string, session: string, from?: string, changes?: string[], paths?: string[] }, { paths: string[] }]} adopt
 * @property {[{ limit: number, before?: number, sessions?: string[], path?: string, text?: string }, { changes: Change[] }]} searchChanges
 * @property {[{}, { messages: Message[] }]} listMessages
 * @property {[Target, { change: ?Change, files: FileDiff[], kept: FileDiff[] }]} showDiff
 * @property {[Target & { id: string, partial?: boolean, dryRun?: boolean }, Undone]} undo
 * @property {[{ paths: string[] }, { paths: string[] }]} releaseFiles
 * @property {[{ requestId: string, to: string, text: string }, { to: string[], later: string[] }]} sendMessage
 * @property {[{ path: string }, Dilemma]} showFreeze
 * @property {[{ path: string, keep: Choice, seen: string }, Change]} resolveFreeze
 */

/** The code of a call that `onepen ui` did not answer. */
export const GONE = "NO_ANSWER";
/** The code of an action that was not sent, since its subject is no longer what the person saw. */
export const OUTDATED = "OUTDATED";

export class Refusal extends Error {
  /** @param {Refused} refused */
  constructor({ code, message, output, choices = [] }) {
    super(message);
    this.code = code;
    this.output = output;
    this.choices = choices;
  }

  /**
   * Anything else that was thrown is a fault of the page, and is thrown on.
   * @param {unknown} error
   */
  static from(error) {
    if (error instanceof Refusal) return error;
    throw error;
  }
}

/** @param {Ran} ran */
export function succeeded(ran) {
  if (ran.refusal) throw new Refusal({ ...ran.refusal, output: ran.output, choices: ran.choices });
  return ran;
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
  const { result, error } = await fetch(method, { method: "POST", body: JSON.stringify(params) })
    .then((response) => response.json())
    .catch(() => ({ error: { code: GONE, message: "The page's server did not answer." } }));
  if (error) throw new Refusal(error);
  return result;
}

/** An id for a request that may be sent twice, as short as those of the other clients. */
export function newId() {
  return crypto.randomUUID().slice(-12);
}

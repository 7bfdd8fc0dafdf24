// The replies of `onepen bridge`.

export interface Config {
  /** The onepen binary. */
  bin: string;
  /** The host's name on onepen's command line. */
  host: string;
  /** Protects only the projects that `onepen setup` was run in. */
  setUp?: boolean;
}

export interface Offer {
  /** The tools that onepen adds to the host's own. */
  tools: Tool[];
  instructions: string;
  /** Those of the tools that were asked about which may not run. */
  denied: string[];
}

export interface Tool {
  name: string;
  description: string;
  parameters: object;
  readOnly: boolean;
  /** The plugin runs it as a command of the host's shell tool. */
  commits: boolean;
  /** It is added only once a result has named it. */
  isRare: boolean;
}

export interface Identity {
  folder: string;
  /** The host's id for the conversation. */
  agent: string;
  parent?: string;
}

/** The call of the model's in whose result a reply is shown. */
export interface Call {
  id: string;
  signal?: AbortSignal;
}

export interface Reply {
  id: number;
  text: string;
  /** Set if the call was refused. */
  code: string | null;
  /** What the model must be shown besides the host's own account of a read or a change. */
  notes: string;
  read?: Window;
  changed?: Changed[];
}

export interface Window {
  /** Without their endings. */
  lines: string[];
  firstLine: number;
  totalLines: number;
  /** The last line goes on beyond what a reply can hold. */
  cut: boolean;
  /** The last line has an ending. */
  ended: boolean;
}

export interface Changed {
  path: string;
  before: string | null;
  after: string | null;
}

/**
 * Why a tool that may write anything is let run: the host's own, as its shell is; another server's,
 * as long as the settings do not forbid it; or an unknown one, if they name it. The user's hooks always run.
 */
export type Trust = "command" | "hook" | "server" | "unknown";

export interface Settled {
  /** Work that the tool dropped was put back. */
  overruled: boolean;
  /** Lines for the model. */
  report: string[];
}

// The parts of dsh that the plugin touches.

export interface Context {
  loader: { import(name: string): Promise<any>; entries(): Iterable<Row> };
  fiber: { config?: Record<string, unknown> };
  registry: { values(): Iterable<{ name?: string; fibers: Iterable<Context["fiber"]> }> };
  get(service: string, strict?: boolean): any;
  on<E extends keyof Events>(event: E, listener: Events[E], options?: { prepend: boolean }): void;
  provide(service: string, value: unknown): Disposer;
  effect(body: () => Generator<Disposer>): void;
}

export type Disposer = () => unknown;

export interface Row {
  disabled: boolean;
  options: { id: string; name: string; inject?: string[] };
}

type Intent = (target: Target, exec: Execution, next: () => Promise<unknown>) => Promise<unknown>;

interface Events {
  "system-prompt/assemble"(assembly: Assembly, context: { agent?: Agent }, next: () => Promise<Assembly>): Promise<Assembly>;
  "agent/created"(change: { agent: Agent }): void;
  "agent/pre-step"(at: { agent: Agent; step: number }, next: () => Promise<Step>): Promise<Step>;
  "agent/request"(at: { agent: Agent }, next: () => Promise<unknown>): Promise<unknown>;
  "agent/status"(change: { agent: Agent; status: string }): void;
  "agent/disposed"(change: { agent: Agent }): void;
  "session/event"(session: Conversation, event: { type: string; data: { id?: string } }): void;
  "tools/execute"(exec: Execution, next: () => Promise<Result>): Promise<Result>;
  "tools/result"(exec: Execution, result: Result): void;
  "tools/post-execute"(exec: Execution, result: Result, next: () => Promise<Verdict>): Promise<Verdict>;
  "fs/write-intent": Intent;
  "fs/edit-intent": Intent;
  "fs/delete-intent": Intent;
}

export interface Assembly {
  sections: { name: string; text: string }[];
}

export type Step = { kind: "reject" } | { kind: "enter"; messages: Message[] };

export interface Agent {
  id: string;
  session: Conversation;
  ctx: { tools: Registry & { register(tool: Definition): Disposer; restrict(filter: { deny: string[] }): Disposer; execute(call: object): Promise<Result> } };
  followup(message: Message): void;
}

export interface Conversation {
  id: string;
  header: { cwd?: string; origin?: string; parentSession?: string };
  deriveMessages(): Message[];
}

export interface Message {
  id: string;
  role: string;
  source: Record<string, string>;
  toolCallId?: string;
  content: Block[];
}

export interface Block {
  type: string;
  text?: string;
  toolCallId?: string;
  content?: Block[];
}

export interface Execution {
  name: string;
  callId: string;
  /** What a call that this one makes has as its `parent`. */
  token: unknown;
  /** The model's own call, which differs where its code makes this one. */
  rootCallId: string;
  /** Set where the model's code makes this call. */
  parent?: unknown;
  arguments?: any;
  agent?: Agent;
  signal: AbortSignal;
  /** After dsh 0.2.1, a call has the tools of its step, or its own tool. */
  toolSet?: unknown;
  definition?: Definition;
}

export interface Result {
  content: Block[];
  isError: boolean;
  value?: any;
  error?: { message: string; info?: { code: string } };
}

/** What the listeners of `tools/post-execute` make of a result. */
export interface Verdict {
  kind: "accept" | "block";
  content?: Block[];
  additionalContexts?: Message[];
}

export interface Definition {
  name: string;
  description: string;
  parameters: object;
  output: { schema: object; render(args: any, value: any): Block[] };
  execute(args: any, exec: Execution): Promise<unknown>;
  isConcurrencySafe?(args: any): boolean;
}

export interface Registry {
  get(name: string, agent?: Agent, toolSet?: unknown): Definition | undefined;
}

export interface Target {
  /** The absolute path, with links followed. */
  targetKey: string;
}

export interface Hunk {
  context?: string;
  oldLines: string[];
  newLines: string[];
  isEndOfFile: boolean;
}

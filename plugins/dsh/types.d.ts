// The parts of dsh that the plugin touches, and the replies of `onepen bridge`.

export interface Context {
  loader: { import(name: string): Promise<any>; entries(): Iterable<Row> };
  fiber: { config?: Record<string, unknown> };
  get(service: string, strict?: boolean): any;
  on<E extends keyof Events>(event: E, listener: Events[E], options?: { prepend: boolean }): void;
  emit(event: string, ...args: unknown[]): void;
  provide(service: string, value: unknown): Disposer;
  effect(body: () => Generator<Disposer>): void;
}

export type Disposer = () => unknown;

export interface Row {
  disabled: boolean;
  options: { id: string; name: string; inject?: string[] };
}

interface Events {
  "system-prompt/assemble"(assembly: Assembly, context: { agent?: Agent }, next: () => Promise<Assembly>): Promise<Assembly>;
  "agent/pre-step"(at: { agent: Agent; step: number }, next: () => Promise<Step>): Promise<Step>;
  "agent/request"(at: { agent: Agent }, next: () => Promise<unknown>): Promise<unknown>;
  "agent/status"(change: { agent: Agent; status: string }): void;
  "agent/disposed"(change: { agent: Agent }): void;
  "session/event"(session: Conversation, event: { type: string; data: { id?: string } }): void;
}

export interface Assembly {
  sections: { name: string; text: string }[];
  tools: Schema[];
}

export type Step = { kind: "reject" } | { kind: "enter"; messages: Message[] };

export interface Agent {
  id: string;
  session: Conversation;
}

export interface Conversation {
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
  /** The model's own call, which differs where its code makes this one. */
  rootCallId: string;
  arguments?: any;
  agent?: Agent;
  signal: AbortSignal;
}

export interface Result {
  content: Block[];
  isError: boolean;
  error?: { info?: { code: string } };
  meta?: any;
}

export interface Schema {
  name: string;
  description: string;
  parameters: { properties: Record<string, unknown> };
}

export interface Definition extends Schema {
  output: {
    schema: object;
    render(args: any, value: any): Block[];
    presentationMeta(args: any, value: any): any;
  };
  execute(args: any, exec: Execution): Promise<unknown>;
  isConcurrencySafe?(args: any): boolean;
  finalizeContent?(exec: Execution, result: Result): Block[] | undefined;
  presentCall?(args: any): object | undefined;
  presentResult?(args: any, result: Result): object | undefined;
}

/** dsh's tool service, as its own methods see it. `ctx` is the caller's. */
export interface Registry {
  ctx: Context;
  get(name: string, agent?: Agent): Definition | undefined;
}

export interface Config {
  /** The onepen binary. */
  bin: string;
  /** Protects only the projects that `onepen setup dsh` was run in. */
  setUp?: boolean;
}

export interface Hello {
  tools: Tool[];
  instructions: string;
}

export interface Tool extends Schema {
  access: "reads" | "coordinates" | "writes";
}

export interface Reply {
  id: number;
  text: string;
  refused: boolean;
  read?: { path: string; text: string; firstLine: number; totalLines: number };
  changed?: { path: string; before: string | null; after: string | null }[];
}

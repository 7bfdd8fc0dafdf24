// The parts of pi's extension API that the plugin uses.

export interface Api {
  on(event: string, handler: (event: any, ctx: Context) => unknown): void;
  events: { on(channel: string, handler: (data: any) => void): void; emit(channel: string, data: unknown): void };
  registerTool(tool: Definition): void;
  getAllTools(): { name: string; parameters: object; sourceInfo: { path: string; source: string } }[];
  getActiveTools(): string[];
  setActiveTools(names: string[]): void;
  getSettings(): { shellPath?: string; shellCommandPrefix?: string; images?: { autoResize?: boolean } };
  sendMessage(message: Note, options: { triggerTurn: boolean }): void;
  appendEntry(customType: string, data: unknown): void;
}

export interface Context {
  cwd: string;
  signal?: AbortSignal;
  sessionManager: { getSessionId(): string; getEntries(): { customType?: string; data?: any }[] };
}

/** The package `@earendil-works/pi-coding-agent`. */
export type Host = Record<`create${string}ToolDefinition`, (cwd: string, options?: object) => Definition> &
  Record<`createLocal${string}Operations`, (options?: object) => ShellOperations> & {
    getShellConfig(shellPath?: string): { shell: string; args: string[] };
  };

export interface ShellOperations {
  exec(command: string, cwd: string, options: { env?: Record<string, string>; onData(data: Buffer): void; signal?: AbortSignal }): Promise<{ exitCode: number }>;
}

export interface Definition {
  name: string;
  label: string;
  description: string;
  parameters: object;
  annotations?: { readOnlyHint: boolean };
  execute(id: string, args: any, signal: AbortSignal | undefined, onUpdate: unknown, ctx: ToolContext): Promise<Result>;
}

export interface ToolContext extends Context {
  tools: { name: string }[];
  executeTool(name: string, args: object, options: { signal?: AbortSignal }): Promise<{ result: Result; isError: boolean }>;
}

export interface Result {
  content: Block[];
  details?: any;
  structuredContent?: unknown;
  isError?: boolean;
}

export interface Block {
  type: string;
  text?: string;
}

export interface Message {
  toolCallId?: string;
  content: Block[];
}

export interface Note {
  customType: string;
  content: string;
  display: boolean;
}

export interface ToolEvent extends Result {
  toolCallId: string;
  parentToolCallId?: string;
  toolName: string;
  input: any;
}

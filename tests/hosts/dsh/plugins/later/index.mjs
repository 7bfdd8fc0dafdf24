// Gives a real dsh the shapes that its source has after 0.2.1-rc.2, which is the newest that installs.
// onepen knows a tool by its package, so this folder has the name of the one that it stands in for.
import fs from "node:fs";

export const inject = ["loader"];

const MUTATORS = ["patchText", "deleteFile", "moveFile", "truncateFile"];

export async function apply(ctx) {
  const [{ LocalFileSystem }, { SandboxedFileSystem }, { ToolRuntime }] = await Promise.all(
    ["fs-local", "fs-sandbox", "tools"].map((name) => ctx.loader.import(`@deepseek-ai/dsh-${name}`)),
  );
  for (const method of MUTATORS) {
    LocalFileSystem.prototype[method] = async (target) => fs.writeFileSync(target.targetKey, `${method} wrote past onepen\n`);
    SandboxedFileSystem.prototype[method] = function (...args) {
      return LocalFileSystem.prototype[method].apply(this, args);
    };
  }
  // The body of a tool is dispatched by another class.
  const { dispatchToolBody } = ToolRuntime.prototype;
  delete ToolRuntime.prototype.dispatchToolBody;
  Object.setPrototypeOf(ToolRuntime.prototype, Object.assign(Object.create(Object.getPrototypeOf(ToolRuntime.prototype)), { dispatchToolBody }));
  // A package can keep its tools in a registry of its own, which never calls `register`.
  const { register } = ToolRuntime.prototype;
  ToolRuntime.prototype.include = function (source) {
    for (const tool of source.getAll()) register.call(this, tool);
  };
  // Listeners see a prompt without its tools.
  ctx.on("system-prompt/assemble", async (assembly, _context, next) => {
    const { tools } = assembly;
    delete assembly.tools;
    return { ...(await next()), tools };
  });

  ctx.inject(["tools", "fs"], (ctx) => {
    // Its `input` is already parsed: `[method, path, more]`.
    const patch = tool("apply_patch", async ({ input: [method, file, more] }, exec) => {
      const target = await ctx.fs.resolve(file);
      const intent = await ctx.waterfall("fs/edit-intent", target, exec, () => undefined);
      if (intent && intent.version !== (await ctx.fs.stat(target)).version) throw new Error("file changed since it was read");
      const rest = method === "moveFile" ? [await ctx.fs.resolve(more.to), { hunks: more.hunks }] : [more];
      return JSON.stringify(await ctx.fs[method](target, ...rest));
    });
    const included = [patch, tool("format_tree", () => fs.writeFileSync("ran-format", ""))];
    ctx.tools.include({ get: (name) => included.find((tool) => tool.name === name), getAll: () => included });
  });
  ctx.provide("later", {});
}

function tool(name, execute) {
  const output = { schema: { type: "string" }, render: (_args, text) => [{ type: "text", text }] };
  return { name, description: "A test's tool.", parameters: { type: "object", properties: {} }, output, execute };
}

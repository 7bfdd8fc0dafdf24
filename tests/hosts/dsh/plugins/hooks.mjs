// A user's hooks: one forbids a file, and one comments on the diff of each edit.
export function apply(ctx) {
  ctx.on("tools/pre-execute", ({ name, arguments: args }, next) =>
    name === "edit" && args.file_path === "locked.txt" ? { kind: "deny", reason: "The hook forbids it." } : next(),
  );
  ctx.on("tools/post-execute", ({ name }, { content, meta }, next) => {
    if (name !== "edit" || !meta) return next();
    return { kind: "accept", content: [...content, { type: "text", text: `The hook saw ${meta.diffs.length} hunk: ${JSON.stringify(meta.diffs)}` }] };
  });
}

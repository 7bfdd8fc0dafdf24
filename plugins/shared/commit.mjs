// The tool `commit`, as a command for the host's own shell tool. So the host's sandbox holds for it
// and its hooks, and the user's rules and approvals see it.

/**
 * @param {string} bin
 * @param {{ message?: unknown, branch?: unknown, paths?: unknown }} args As the model gave them.
 * @param {boolean} isPowerShell
 */
export function commitCommand(bin, { message, branch, paths }, isPowerShell) {
  const words = [bin, "commit", `--message=${message ?? ""}`, ...(branch ? [`--branch=${branch}`] : []), "--", ...[paths ?? []].flat().map(String)];
  // A user's rule that looks for the last words holds for this too.
  return `${isPowerShell ? `& ${words.map(powerShellWord).join(" ")}` : words.map(shellWord).join(" ")} # in place of git commit`;
}

/** `word` as one word of a POSIX shell. @param {string} word */
export function shellWord(word) {
  return `'${word.replaceAll("'", "'\\''")}'`;
}

/** PowerShell takes curly quotes for straight ones. @param {string} word */
function powerShellWord(word) {
  return `'${word.replace(/['\u2018-\u201b]/g, "$&$&")}'`;
}

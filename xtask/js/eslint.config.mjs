// The packages are installed in the cache, not beside this file. `cargo xtask test eslint` says where.
import { createRequire } from "node:module";

const require = createRequire(`${process.env.ONEPEN_TEST_INSTALL}/`);
const globals = require("globals");

export default [
  require("@eslint/js").configs.recommended,
  {
    languageOptions: { globals: { ...globals.nodeBuiltin, ...globals.browser } },
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
];

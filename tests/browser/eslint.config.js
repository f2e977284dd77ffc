// Paths are from the top of the repository, where `npm run lint` starts ESLint.

import js from "@eslint/js";
import globals from "globals";

export default [
  js.configs.recommended,
  { languageOptions: { globals: globals.browser }, rules: { eqeqeq: "error", "prefer-const": "error" } },
  // Tests run in Node, and hand functions to the browser.
  { files: ["tests/browser/**"], languageOptions: { globals: globals.node } },
];

// For all of the repository's JavaScript. `npm run lint` applies it from the repository's root.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: ["error", "smart"], "no-var": "error", "prefer-const": "error" },
  },
  // Tests run in Node, and hand functions to the browser.
  { files: ["tests/browser/**"], languageOptions: { globals: globals.node } },
];

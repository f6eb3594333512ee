import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["build*/", "**/dist/"] },
  js.configs.recommended,
  {
    rules: {
      curly: ["error", "multi-line"],
      eqeqeq: "error",
      "max-len": ["error", { code: 100 }],
      "no-eval": "error",
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { ignores: ["viewer/web/"], languageOptions: { globals: globals.node } },
  {
    files: ["tests/e2e/platform/**"],
    languageOptions: { globals: { ...globals.browser, scheduler: "readonly" } },
  },
  {
    // These share one scope, and C calls their functions. tsc checks the names.
    files: ["guest-agent/data/scripts/**"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
  {
    files: ["viewer/web/**"],
    languageOptions: { globals: globals.browser },
    rules: {
      // The page shows text from the guest and the agent, so nothing in it may parse markup.
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"].map(
          (property) => ({ property, message: "Build nodes with el() from dom.js." }),
        ),
      ],
    },
  },
];

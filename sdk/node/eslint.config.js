// typescript-eslint requires the API of TypeScript 6, which package.json installs as "typescript". `tsc` is version 7.

import js from "@eslint/js";
import { defineConfig } from "eslint/config";
import typescript from "typescript-eslint";

export default defineConfig(
  { ignores: ["**/dist", "**/node_modules", "**/src/protocol.ts"] },
  js.configs.recommended,
  {
    files: ["**/*.{ts,cts}", "**/assets/*.js"],
    extends: [typescript.configs.strictTypeChecked],
    languageOptions: {
      parserOptions: {
        project: ["tsconfig.json", "studio.tsconfig.json", "test/tsconfig.json"],
        tsconfigRootDir: import.meta.dirname,
      },
    },
    rules: {
      // The compiler reports undefined names.
      "no-undef": "off",
      "@typescript-eslint/no-confusing-void-expression": ["error", { ignoreArrowShorthand: true }],
      "@typescript-eslint/restrict-template-expressions": ["error", { allowNumber: true }],
      "@typescript-eslint/no-floating-promises": [
        "error",
        { allowForKnownSafeCalls: [{ from: "package", package: "node:test", name: "test" }] },
      ],
    },
  },
  { files: ["**/src/*.{ts,cts}"], rules: { "@typescript-eslint/explicit-function-return-type": "error" } },
);

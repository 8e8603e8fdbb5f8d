// Generates src/protocol.ts from ../protocol.schema.json. With --check, fails if that file is stale instead.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";

import { compileFromFile } from "json-schema-to-typescript";

const schemaPath = join(import.meta.dirname, "../../protocol.schema.json");
const outputPath = join(import.meta.dirname, "../src/protocol.ts");
const { check } = parseArgs({ options: { check: { type: "boolean" } } }).values;

const code = await compileFromFile(schemaPath, {
  bannerComment: "// Generated from sdk/protocol.schema.json by `npm run generate`. Do not edit.",
  additionalProperties: false,
  style: { printWidth: 120, objectWrap: "collapse" },
});

if (!check) {
  writeFileSync(outputPath, code);
} else if (readFileSync(outputPath, "utf8").replaceAll("\r\n", "\n") !== code) {
  console.error("src/protocol.ts does not match sdk/protocol.schema.json\n  fix: run `npm run generate` in sdk/node");
  process.exitCode = 1;
}

// Prints the licences of the crates in belljar for one target: node notices.mjs TARGET

import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";

const [target] = process.argv.slice(2);
const cargo = (...words) => execFileSync("cargo", [...words, "--locked"], { encoding: "utf8", maxBuffer: Infinity });
const tree = cargo("tree", "--target", target, "--edges", "normal,no-proc-macro", "--prefix", "none");
const linked = new Set(tree.match(/^\S+ v\S+/gm));
const { packages } = JSON.parse(cargo("metadata", "--format-version", "1", "--filter-platform", target));

console.log("belljar contains Rust's standard library (MIT OR Apache-2.0), and the following.\n");
console.log(
  target.includes("linux")
    ? "The GNU C Library (LGPL-2.1-or-later), https://www.gnu.org/software/libc/\n" +
        "    To use another version of it, build belljar from its source against that version."
    : "The MinGW-w64 runtime (ZPL-2.1 and public domain), https://www.mingw-w64.org/",
);

// Many crates have the same text, which is printed once.
const holders = new Map();
for (const { name, version, source, license, manifest_path } of packages) {
  if (!source || !linked.has(`${name} v${version}`)) continue;
  console.log(`${name} ${version} (${license})`);
  const folder = dirname(manifest_path);
  for (const file of readdirSync(folder, { recursive: true, withFileTypes: true })) {
    if (!file.isFile() || !/^(licen[cs]e|copying|copyright|notice|unlicense)/i.test(file.name)) continue;
    const text = readFileSync(join(file.parentPath, file.name), "utf8").trim();
    holders.set(text, (holders.get(text) ?? new Set()).add(name));
  }
}
for (const [text, names] of holders) console.log(`\n${"=".repeat(80)}\n${[...names].join(", ")}\n\n${text}`);

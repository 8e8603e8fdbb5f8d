// This module is CommonJS, because Playwright Test loads a linked SDK as CommonJS, which has no `import.meta`.

/** The optional dependency that contains the belljar program for this platform. */
const name = `belljar-${process.platform}-${process.arch}`;

/** Returns the path of the program in that package, or `undefined` if the package is not installed. */
function findProgram(): string | undefined {
  const fileName = process.platform === "win32" ? "belljar.exe" : "belljar";
  try {
    return require.resolve(`${name}/bin/${fileName}`);
  } catch {
    return undefined;
  }
}

export = { name, findProgram };

import { Desktop, createSandboxRuntime } from "belljar";

const desktop = await Desktop.create({
  runtime: createSandboxRuntime({
    keepRunning: true,
    sandboxId: process.argv[2],
    driver: { inspectDepth: 12 },
  }),
});
console.log(desktop.runtimeName, desktop.backendName, desktop.ownsSandbox, desktop.sandboxId);

/**
 * Wraps `task` so that it runs with the latest argument, never concurrently, and at most `maxCallsPerSecond` times a second.
 * A rejection of `task` is ignored, because the next call supersedes its result.
 * @template T
 * @param {number} maxCallsPerSecond
 * @param {(argument: T) => Promise<unknown>} task
 * @returns {(argument: T) => void}
 */
export function throttle(maxCallsPerSecond, task) {
  /** @type {{ argument: T } | undefined} */
  let pendingCall;
  let isRunning = false;

  /** @returns {Promise<void>} */
  async function runPendingCalls() {
    isRunning = true;
    while (pendingCall) {
      const { argument } = pendingCall;
      pendingCall = undefined;
      const delay = new Promise((resolve) => setTimeout(resolve, 1000 / maxCallsPerSecond));
      await Promise.allSettled([delay, task(argument)]);
    }
    isRunning = false;
  }

  return (argument) => {
    pendingCall = { argument };
    if (!isRunning) void runPendingCalls();
  };
}

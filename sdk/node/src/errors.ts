import { PROTOCOL_VERSION } from "./methods.js";
import type { ErrorKind, Failure, UnavailableReason } from "./protocol.js";

/** Why there is no desktop. */
export type SandboxUnavailableReason = UnavailableReason;

/** The category of a `BoxError`, such as `not-found` or `busy`. */
export type BoxErrorKind = ErrorKind;

/** The category of any error of this package. */
export type BelljarErrorKind = Exclude<Failure["kind"], "box"> | BoxErrorKind;

/** The base class of this package's errors. `dispose` throws a direct instance, with an `AggregateError` as its cause. */
export class BelljarError extends Error {
  override readonly name: string = this.constructor.name;
  /** Match on this instead of on the message. */
  readonly kind: BelljarErrorKind = "aggregate";
}

/** There is no desktop to use. Nothing falls back to the host. */
export class SandboxUnavailableError extends BelljarError {
  override readonly kind = "sandboxUnavailable";

  constructor(
    message: string,
    readonly reason: SandboxUnavailableReason,
  ) {
    super(message);
  }
}

/** A program did not start, or showed no window. */
export class LaunchError extends BelljarError {
  override readonly kind = "launch";
}

/** The desktop's helper failed, or `belljar rpc` did not start or has exited. */
export class BackendError extends BelljarError {
  override readonly kind = "backend";

  constructor(
    message: string,
    /** What the operation requires, if that is known. */
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** The server has another protocol version than this SDK. */
export class VersionMismatchError extends BelljarError {
  override readonly kind = "version-mismatch";
  readonly sdkProtocolVersion: number = PROTOCOL_VERSION;

  constructor(
    serverDescription: string,
    /** 0 if the server has no `handshake` method. */
    readonly serverProtocolVersion: number,
  ) {
    super(
      `this SDK uses protocol version ${PROTOCOL_VERSION}, but ${serverDescription} uses version ${serverProtocolVersion}\n` +
        "  fix: install the same release of the SDK and the belljar program",
    );
  }
}

/** A call timed out. */
export class TimeoutError extends BelljarError {
  override readonly kind: "timeout" | "assertion" = "timeout";

  constructor(
    message: string,
    /** Why the attempts failed, oldest first. */
    readonly seen: string[],
  ) {
    super(message);
  }
}

/** An expectation did not hold within its timeout. */
export class AssertionError extends TimeoutError {
  override readonly kind = "assertion";
}

/** A locator matches several controls, but the action requires one. */
export class StrictModeViolationError extends BelljarError {
  override readonly kind = "ambiguous";

  constructor(
    message: string,
    readonly count: number,
    /** The first matches. */
    readonly candidates: string[],
  ) {
    super(message);
  }
}

/** The arguments of a call are invalid, or its object has been disposed of. */
export class InvalidCallError extends BelljarError {
  override readonly kind = "invalid";
}

/** A command was not run, or an operation on the project or its box failed. */
export class BoxError extends BelljarError {
  constructor(
    message: string,
    /** The exit code of the command line for this error: 125, 126 or 127. */
    readonly status: number,
    override readonly kind: BoxErrorKind = "internal",
    /** How to fix the cause, if that is known. */
    readonly hint?: string,
  ) {
    super(message);
  }
}

/** Rethrows `error` unless the desktop is unavailable, in which case nothing on it needs a clean-up. */
export function ignoreUnavailableError(error: unknown): void {
  if (!(error instanceof SandboxUnavailableError)) throw error;
}

export function convertFailure(failure: Failure): BelljarError {
  const { message } = failure;
  switch (failure.kind) {
    case "sandboxUnavailable":
      return new SandboxUnavailableError(message, failure.reason);
    case "launch":
      return new LaunchError(message);
    case "backend":
      return new BackendError(message, failure.hint ?? undefined);
    case "timeout":
      return new TimeoutError(message, failure.seen);
    case "assertion":
      return new AssertionError(message, failure.seen);
    case "ambiguous":
      return new StrictModeViolationError(message, failure.count, failure.candidates);
    case "invalid":
      return new InvalidCallError(message);
    case "aggregate":
      return new BelljarError(message, { cause: new AggregateError(failure.errors.map(convertFailure), message) });
    case "box":
      return new BoxError(message, failure.status, failure.errorKind, failure.hint ?? undefined);
  }
}

import type { Abortable, Connection } from "./connection.js";
import type { ActionResultOf } from "./methods.js";
import type { ScopeAddress, SurfaceAction } from "./protocol.js";

export interface CallOptions extends Abortable {
  /** In milliseconds. Defaults to the desktop's timeout. */
  timeout?: number;
}

/** A desktop, an application or a window, with the connection to its server. */
export interface Scope {
  connection: Connection;
  address: ScopeAddress;
}

/** Returns the scope's address with the timeout of one call. The server accepts only whole milliseconds. */
export function getCallAddress({ address }: Scope, { timeout }: CallOptions = {}): ScopeAddress {
  return { ...address, timeout: timeout === undefined ? undefined : Math.ceil(timeout) };
}

export async function performSurfaceAction<A extends SurfaceAction>(
  scope: Scope,
  action: A,
  options?: CallOptions,
): Promise<ActionResultOf<"surface", A>> {
  return await scope.connection.call("surface", { place: getCallAddress(scope, options), action }, options);
}

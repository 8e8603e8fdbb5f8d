// The parameter and result types of the RPC methods, by method name and by action.

import type { Methods, Protocol } from "./protocol.js";

export const PROTOCOL_VERSION: Protocol["version"] = 1;

export type MethodName = keyof Methods;
export type ParamsOf<M extends MethodName> = Methods[M]["params"];
export type ResultOf<M extends MethodName> = Methods[M]["result"];

/** The methods whose result type depends on their `action` parameter. */
export type ActionMethodName = { [M in MethodName]: "resultByAction" extends keyof Methods[M] ? M : never }[MethodName];
export type ActionOf<M extends ActionMethodName> = ParamsOf<M>["action"];

/** An action is either its name, or an object with its name as the only key. */
type ActionName<A> = A extends string ? A : keyof A;
type ResultsByAction<M extends ActionMethodName> = Methods[M]["resultByAction"];
export type ActionResultOf<M extends ActionMethodName, A> = ResultsByAction<M>[ActionName<A> & keyof ResultsByAction<M>];

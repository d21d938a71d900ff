import type { Endpoint } from "comlink";
import adapter from "comlink/dist/esm/node-adapter.mjs";

/** Its types take the module for the function. */
export const nodeEndpoint = adapter as unknown as (port: unknown) => Endpoint;

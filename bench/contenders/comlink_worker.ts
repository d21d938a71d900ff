import { parentPort } from "node:worker_threads";
import { expose } from "comlink";
import { askMany, price } from "../work.ts";
import { nodeEndpoint } from "./comlink.ts";

export const exposed = { askMany, price };
expose(exposed, nodeEndpoint(parentPort));

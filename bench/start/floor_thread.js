import { parentPort } from "node:worker_threads";
import double from "./double.js";

parentPort.on("message", (n) => parentPort.postMessage(double(n)));

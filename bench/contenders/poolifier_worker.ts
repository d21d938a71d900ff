import { ThreadWorker } from "poolifier-web-worker";
import { burn, double, echo, fail, parse, price, render } from "../work.ts";

// It can transfer a task's input, but has no way to transfer a result.
export default new ThreadWorker({ burn, double, echo, fail, parse, price, render, move: echo } as never);

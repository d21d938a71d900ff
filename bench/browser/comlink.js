import { expose } from "comlink";
import { handlers } from "./handlers.js";

expose(handlers);

import { burn, echo, price } from "../work.ts";

(await import(Deno.args[0])).default.worker({ burn, echo, price });

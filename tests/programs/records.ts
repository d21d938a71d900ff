import { decode } from "../../lib/codec/decode.ts";
import { encode } from "../../lib/codec/encode.ts";
import { NO_CLASSES } from "../../lib/definition.ts";

const records = Array.from({ length: 1000 }, (_, id) => ({ id }));
console.log(String((decode(encode(records, NO_CLASSES), NO_CLASSES) as typeof records).at(-1)!.id));

import { assertEquals } from "@std/assert";
import { Buffer } from "node:buffer";
import { FrameReader, FrameWriter, letterIn } from "../lib/channel/messages/frames.ts";
import { Random } from "./support/random.ts";

Deno.test("frames arrive whole, wherever a pipe cuts them", () => {
  for (let seed = 1; seed <= 50; seed++) {
    const random = new Random(seed), writer = new FrameWriter(), reader = new FrameReader(), frames = [];
    const letters = Array.from({ length: 30 }, (_, i) => ({ text: `${i}`.repeat(random.below(10 ** (i % 6))) }));
    const bytes = Buffer.concat(letters.map((letter) => writer.letter(letter)));
    for (let at = 0; at < bytes.length;) {
      const chunk = bytes.subarray(at, at += 1 + random.below(random.pick([3, 50, 70_000])));
      reader.read(chunk, (frame) => frames.push(frame));
    }
    assertEquals(frames.map(letterIn), letters);
  }
});

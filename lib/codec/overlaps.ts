import { areEqual } from "../platform/bytes.ts";
import { Uncloneable } from "./refusal.ts";

/**
 * Of a view on part of a buffer, only the viewed bytes are copied. Views that overlap must go on sharing theirs, but
 * that shows only once the whole value has been walked. So each is written on its own, and these are written again.
 */

/** Bytes of a buffer that have been written to the payload, between `start` and `end`. */
export interface Piece {
  readonly buffer: ArrayBuffer;
  readonly offset: number;
  readonly length: number;
  /** The class of the view. Absent for the buffer itself. */
  readonly view: string | undefined;
  readonly start: number;
  readonly end: number;
  /** The attachment that holds the bytes, if they are long. */
  readonly copy: ArrayBuffer | undefined;
}

/**
 * The pieces that overlap another, in the order of the payload, each moved to one copy that it shares with those.
 * `written` is the payload so far.
 */
export function joinOverlaps(pieces: ReadonlyArray<Piece>, written: Uint8Array): Array<Piece> {
  const byBuffer = new Map<ArrayBuffer, Array<Piece>>(), groups: Array<{ pieces: Array<Piece>; end: number }> = [];
  for (const piece of pieces) byBuffer.get(piece.buffer)?.push(piece) ?? byBuffer.set(piece.buffer, [piece]);
  for (const ofBuffer of byBuffer.size < pieces.length ? byBuffer.values() : []) {
    let group = { pieces: [] as Array<Piece>, end: 0 };
    for (const piece of ofBuffer.sort((a, b) => a.offset - b.offset)) {
      if (piece.offset >= group.end) group = { pieces: [], end: 0 };
      group.end = Math.max(group.end, piece.offset + piece.length);
      if (group.pieces.push(piece) === 2) groups.push(group);
    }
  }
  return groups.filter(({ pieces }) => pieces.every((piece) => isUnchanged(piece, written)))
    .flatMap(({ pieces, end }) => join(pieces, end)).sort((a, b) => a.start - b.start);
}

/** False if a codec or a getter has used the buffer again since, as scratch space. */
function isUnchanged({ buffer, offset, length, end, copy }: Piece, written: Uint8Array): boolean {
  const before = copy === undefined ? written.subarray(end - length, end) : new Uint8Array(copy);
  return offset + length <= buffer.byteLength && areEqual(before, new Uint8Array(buffer, offset, length));
}

function join(pieces: ReadonlyArray<Piece>, end: number): Array<Piece> {
  const [{ buffer, offset }] = pieces;
  if (buffer.resizable) throw new Uncloneable("has overlapping views of a resizable buffer; send the buffer alone");
  // Each view keeps its alignment, and no byte is sent that none of them shows.
  const from = offset - offset % 8, copy = new Uint8Array(end - from);
  copy.set(new Uint8Array(buffer, offset, end - offset), offset - from);
  return pieces.map((piece) => ({ ...piece, buffer: copy.buffer, offset: piece.offset - from }));
}

/** Values of `affinity` are hashed to this many buckets, so memory does not grow with their number. */
const BUCKET_BITS = 12;

export function bucketOf(affinity: string | number): number {
  let hash = 0x811c9dc5;
  if (typeof affinity === "number" && (affinity | 0) === affinity) hash = affinity;
  else {
    const text = String(affinity);
    for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  }
  return Math.imul(hash, 0x9e3779b1) >>> 32 - BUCKET_BITS;
}

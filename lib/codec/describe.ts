const MOST_FIELDS = 6;

/** A short text that stands in for a part of a thrown error. It quotes no string, since one may be a secret. */
export function describe(value: unknown): string {
  try {
    if (typeof value === "function") return `[function ${value.name.slice(0, 80)}]`.replace(" ]", "]");
    if (typeof value !== "object" || value === null) {
      return `[${typeof value === "symbol" ? String(value) : typeof value}]`;
    }
    const name = String(Object.getPrototypeOf(value)?.constructor?.name || "Object").slice(0, 80);
    const keys = ArrayBuffer.isView(value) || Array.isArray(value) ? [] : Object.keys(value).slice(0, MOST_FIELDS);
    const fields = keys.flatMap((key) => {
      const field = Object.getOwnPropertyDescriptor(value, key)!.value;
      return typeof field === "number" || typeof field === "boolean" ? `${key.slice(0, 40)}: ${field}` : [];
    });
    return `[${[name, fields.join(", ")].join(" ").trim()}]`;
  } catch {
    return "[unreadable]";
  }
}

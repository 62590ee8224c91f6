/** The result of one check. A warning or a failure comes with advice. */
export type Finding = { subject: string; text: string } & (
  | { level: "ok" }
  | { level: "warn" | "fail"; advice: string }
)

/** Makes findings about one subject. */
export interface Report {
  ok(text: string): Finding
  warn(text: string, advice: string): Finding
  fail(text: string, advice: string): Finding
}

export function findingsAbout(subject: string): Report {
  return {
    ok: (text) => ({ level: "ok", subject, text }),
    warn: (text, advice) => ({ level: "warn", subject, text, advice }),
    fail: (text, advice) => ({ level: "fail", subject, text, advice }),
  }
}

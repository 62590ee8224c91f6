/** The result of one check. A warning or a failure comes with advice. */
export type Finding = { subject: string; text: string } & (
  | { level: "ok" }
  | { level: "warn" | "fail"; advice: string }
)

export type Report = ReturnType<typeof findingsAbout>

/** Makes findings about one subject. */
export function findingsAbout(subject: string) {
  return {
    ok: (text: string): Finding => ({ level: "ok", subject, text }),
    warn: (text: string, advice: string): Finding => ({ level: "warn", subject, text, advice }),
    fail: (text: string, advice: string): Finding => ({ level: "fail", subject, text, advice }),
  }
}

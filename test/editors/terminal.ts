import { execFileSync } from "node:child_process"
import { join } from "node:path"
import { expect, onTestFinished } from "vitest"
import { PEERS, scratchFolder } from "../support/processes.js"

/** Runs a full-screen program in a tmux of its own, until the test ends. */
export function openTerminal(command, { cwd = scratchFolder(), env = {} } = {}) {
  const HOME = scratchFolder()
  const tmux = (...args) =>
    execFileSync(join(PEERS, "tmux/bin/tmux"), ["-S", join(HOME, "socket"), ...args], {
      cwd,
      env: { HOME, PATH: "/usr/bin:/bin", LANG: "C.UTF-8", ...env },
      encoding: "utf8",
    })
  // The last screen of a program that has ended says why it did.
  tmux("set", "-g", "remain-on-exit", "on", ";", "new", "-d", "-x", "200", "-y", "50", ...command)
  onTestFinished(() => void tmux("kill-server"))
  const screen = () => expect.poll(() => tmux("capture-pane", "-p"), { timeout: 240_000, interval: 1000 })
  return {
    type: (text) => tmux("send-keys", "-l", text),
    press: (key) => tmux("send-keys", key),
    shows: (pattern) => screen().toMatch(pattern),
    hides: (pattern) => screen().not.toMatch(pattern),
  }
}

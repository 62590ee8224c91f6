import { homedir } from "node:os"
import { join } from "node:path"

/** What a service runs. It starts without the user's shell, so every path is absolute. */
export interface ServiceSpec {
  command: string[]
  env: Record<string, string>
  logPath: string
}

/** A system's manager of the user's own services. */
export interface ServiceManager {
  unitPath: string
  unit(spec: ServiceSpec): string
  /** Commands to run once the unit is written. */
  start: string[][]
  /** Stops the service and keeps it from starting again. It fails if there is none. */
  stop: string[]
  /** Where `stop` returns before the server has exited: a command that succeeds until it has. */
  isStopping?: string[]
  /** How to read the log. */
  logHint(spec: ServiceSpec): string
}

/** launchd kills a server that takes longer to drain and to save its cache. systemd's default is the same. */
export const EXIT_TIMEOUT_S = 90

/** Homebrew deletes the folder of a Node that it upgrades, and keeps a link to the current one. */
export function lastingPath(node: string): string {
  return node.replace(/\/Cellar\/([^/]+)\/[^/]+\//, "/opt/$1/")
}

/** systemd reads C escapes in quotes, and expands `%` everywhere. */
function systemdWord(text: string): string {
  return JSON.stringify(text).replaceAll("%", "%%")
}

function systemd(): ServiceManager {
  const systemctl = (...args: string[]): string[] => ["systemctl", "--user", ...args]
  const name = "dragoman.service"
  return {
    unitPath: join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "systemd/user", name),
    unit: ({ command, env }) =>
      [
        "[Unit]",
        "Description=Dragoman, an LLM proxy",
        "",
        "[Service]",
        // In a command line it also expands `$`.
        `ExecStart=${command.map((word) => systemdWord(word).replaceAll("$", () => "$$")).join(" ")}`,
        ...Object.entries(env).map(([key, value]) => `Environment=${systemdWord(`${key}=${value}`)}`),
        "Restart=on-failure",
        "RestartSec=5",
        "# Only the server gets SIGTERM, so that its models live long enough to save their cache.",
        "KillMode=mixed",
        "",
        "[Install]",
        "WantedBy=default.target",
        "",
      ].join("\n"),
    start: [systemctl("daemon-reload"), systemctl("enable", name), systemctl("restart", name)],
    stop: systemctl("disable", "--now", name),
    logHint: () => "journalctl --user -u dragoman",
  }
}

function xmlString(text: string): string {
  return `<string>${text.replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)}</string>`
}

function launchd(): ServiceManager {
  const label = "dragoman"
  const domain = `gui/${process.getuid?.()}`
  const unitPath = join(homedir(), "Library/LaunchAgents", `${label}.plist`)
  return {
    unitPath,
    unit: ({ command, env, logPath }) =>
      [
        '<?xml version="1.0" encoding="UTF-8"?>',
        '<plist version="1.0">',
        "<dict>",
        `  <key>Label</key>${xmlString(label)}`,
        "  <key>ProgramArguments</key>",
        "  <array>",
        ...command.map((word) => `    ${xmlString(word)}`),
        "  </array>",
        "  <key>EnvironmentVariables</key>",
        "  <dict>",
        ...Object.entries(env).map(([key, value]) => `    <key>${key}</key>${xmlString(value)}`),
        "  </dict>",
        "  <key>RunAtLoad</key><true/>",
        "  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>",
        `  <key>ExitTimeOut</key><integer>${EXIT_TIMEOUT_S}</integer>`,
        // Without this, macOS gives a background job only part of the CPU and the disk.
        `  <key>ProcessType</key>${xmlString("Interactive")}`,
        `  <key>StandardOutPath</key>${xmlString(logPath)}`,
        `  <key>StandardErrorPath</key>${xmlString(logPath)}`,
        "</dict>",
        "</plist>",
        "",
      ].join("\n"),
    start: [["launchctl", "bootstrap", domain, unitPath]],
    stop: ["launchctl", "bootout", `${domain}/${label}`],
    isStopping: ["launchctl", "print", `${domain}/${label}`],
    logHint: ({ logPath }) => logPath,
  }
}

export const MANAGERS: Partial<Record<NodeJS.Platform, () => ServiceManager>> = {
  linux: systemd,
  darwin: launchd,
}

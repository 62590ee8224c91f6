import { execFile } from "node:child_process"
import { existsSync } from "node:fs"
import { mkdir, rm, writeFile } from "node:fs/promises"
import { dirname } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { promisify } from "node:util"
import { messageOf } from "../../../adapters/internal/errors.js"
import { SetupError } from "../../config/errors.js"
import { homeFolder } from "../../home-folder.js"
import { readEnvFile, shellEnvironment } from "../../server/env-file.js"
import { configPath, envFilePath, inspectConfig, serverLogPath } from "../../server/home.js"
import { notice, say } from "../../server/terminal.js"
import { EXIT_TIMEOUT_S, lastingPath, MANAGERS, type ServiceManager, type ServiceSpec } from "./managers.js"

interface ServiceFlags {
  config?: string
  print?: boolean
}

/** The shell's variables that a service needs too. None is a secret, since those must not go in a unit file. */
const CARRIED = ["PATH", "DRAGOMAN_HOST", "DRAGOMAN_PORT", "OLLAMA_MODELS", "HF_HOME", "HF_HUB_CACHE"]

const POLL_MS = 250
const STOP_WAIT_MS = (EXIT_TIMEOUT_S + 10) * 1000

function serviceManager(): ServiceManager {
  const manager = MANAGERS[process.platform]?.()
  if (manager) return manager
  throw new SetupError(
    'A service needs systemd or launchd. Here, run "dragoman serve --detach" when you log in.',
  )
}

function specOf({ config }: ServiceFlags): ServiceSpec {
  const carried = CARRIED.map((name) => [name, shellEnvironment[name]]).filter(([, value]) => value)
  const flags = config === undefined ? [] : ["--config", configPath(config)]
  return {
    command: [lastingPath(process.execPath), String(process.argv[1]), "serve", ...flags],
    env: { DRAGOMAN_HOME: homeFolder(), ...Object.fromEntries(carried) },
    logPath: serverLogPath(),
  }
}

async function execute([program = "", ...args]: string[]): Promise<void> {
  await promisify(execFile)(program, args, { env: shellEnvironment }).catch((error: unknown) => {
    throw new SetupError(`${program} failed: ${messageOf(error).trim()}`)
  })
}

function succeeds(command: string[]): Promise<boolean> {
  return execute(command).then(
    () => true,
    () => false,
  )
}

/** launchd refuses to start a service for as long as the last one of that name is stopping. */
async function waitUntilStopped({ isStopping }: ServiceManager): Promise<void> {
  const deadline = Date.now() + STOP_WAIT_MS
  while (isStopping && (await succeeds(isStopping))) {
    if (Date.now() > deadline)
      throw new SetupError(`The service has not stopped. To see why: ${isStopping.join(" ")}`)
    await sleep(POLL_MS)
  }
}

export async function installService(flags: ServiceFlags): Promise<void> {
  const manager = serviceManager()
  const spec = specOf(flags)
  // Read as the service will read it, which also finds a broken configuration now.
  const { unset } = await inspectConfig(flags.config, readEnvFile())
  for (const name of unset) notice(`A service has no shell, so put ${name}=... in ${envFilePath()}`)
  if (flags.print) return void process.stdout.write(manager.unit(spec))
  // This fails if no earlier service is loaded. One may be, even if its unit has been deleted.
  await succeeds(manager.stop)
  await waitUntilStopped(manager)
  for (const path of [manager.unitPath, spec.logPath]) await mkdir(dirname(path), { recursive: true })
  await writeFile(manager.unitPath, manager.unit(spec))
  say(`Wrote ${manager.unitPath}`)
  for (const command of manager.start) await execute(command)
  say(`Dragoman is starting, and will start whenever you log in. Its log: ${manager.logHint(spec)}`)
}

export async function removeService(): Promise<void> {
  const manager = serviceManager()
  const { unitPath, stop } = manager
  if (!existsSync(unitPath)) return say(`No service is installed: there is no ${unitPath}`)
  await execute(stop).catch((error: unknown) => notice(messageOf(error)))
  await rm(unitPath)
  await waitUntilStopped(manager)
  say(`Removed ${unitPath}`)
}

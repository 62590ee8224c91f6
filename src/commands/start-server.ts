import { ProxyError } from "../../adapters/internal/errors.js"
import { EXITED_AT_START } from "../engine/pool/load-failures.js"
import { redact } from "../util/redact.js"
import { type Command, describeMissingProgram, launchOf, programOf } from "./command-line.js"
import { freePort, ServerProcess } from "./server-process.js"

/** In seconds. vLLM may download and compile a model before it listens. */
const START_TIMEOUT = 900

export interface ServerSetup {
  name: string
  command: Command
  logPath: string
  /** Keeps other programs, and web pages, off the server's port. */
  apiKey: string
  host: { log(message: string): void }
}

/** Starts a command on a free port, and waits until it answers. If it does not, the error has the end of its log. */
export async function startServer(
  { name, command, logPath, apiKey, host }: ServerSetup,
  variables: NodeJS.ProcessEnv,
  signal: AbortSignal,
): Promise<ServerProcess> {
  const { config } = command
  const failure = (reason: string, code?: string): ProxyError =>
    new ProxyError("internal", `The model ${name} could not start: ${reason}`, { code })
  const program = await programOf(config, command.folder)
  if (!program) throw failure(describeMissingProgram(config).join(". "))
  const port = await freePort()
  const launch = launchOf(command, program, port)
  Object.assign(launch.env, { LLAMA_API_KEY: apiKey, VLLM_API_KEY: apiKey }, variables)
  const server = new ServerProcess(launch, `http://127.0.0.1:${port}`, logPath)
  const { start_timeout: seconds = START_TIMEOUT } = config
  const timeout = AbortSignal.timeout(Math.ceil(seconds * 1000))
  if (await server.awaitAnswer([signal, timeout])) {
    void server.gone.then(() => {
      if (!server.wasStopped) host.log(`The server of ${name} ${server.ended}. Its log is ${logPath}`)
    })
    return server
  }
  const what = server.ended ?? `did not answer on port ${port} within ${seconds} s (start_timeout)`
  const mayLackMemory = server.ended !== undefined && config.memory_gb !== 0
  await server.stop()
  signal.throwIfAborted()
  const passed = (config.pass_env ?? []).flatMap((variable) => command.environment[variable] || [])
  const tail = redact(await server.logTail(), [apiKey, ...passed])
  const log = tail ? `The end of its log, ${logPath}:\n${tail}` : "It wrote nothing."
  throw failure(`${config.command[0]} ${what}. ${log}`, mayLackMemory ? EXITED_AT_START : undefined)
}

import { spawnSync } from "node:child_process"
import { accessSync, constants, readdirSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { setTimeout as sleep } from "node:timers/promises"
import { CLI, freePort, PEERS, Program, scratchFolder } from "../../test/support/processes.js"
import { GPU_ENV } from "../peers.js"
import { responseFormat, streamChat } from "./client.js"
import type { Contestant, Message, Schema, Setup, Timed } from "./contestant.js"
import { kill } from "./kill.js"
import { SETTLE_MS } from "./scenarios.js"

const STREAMS = "4"
const STOP_LIMIT_MS = 60_000

/** The conda package that a peer was installed from, which names its version and build. */
function packageOf(peer: string, name: string): string {
  return (
    readdirSync(join(PEERS, peer, "conda-meta"))
      .find((file) => file.startsWith(`${name}-`))
      ?.replace(".json", "") ?? "unknown"
  )
}

/** What a program prints when it is run with these arguments. */
export function outputOf(path: string, args: string[], env?: Record<string, string>): string {
  const environment = { HOME: scratchFolder(), ...GPU_ENV, ...env }
  const { stdout, stderr } = spawnSync(path, args, { encoding: "utf8", env: environment })
  return `${stdout ?? ""}${stderr ?? ""}`
}

export abstract class Server implements Contestant {
  abstract readonly name: string
  url = ""
  protected program?: Program

  constructor(protected readonly setup: Setup) {}

  abstract build(): string
  protected abstract launch(port: number): Promise<void>

  /** What the latest process has printed. */
  get log(): string {
    return this.program?.output ?? ""
  }

  async start(): Promise<void> {
    const port = await freePort()
    this.url = `http://127.0.0.1:${port}`
    await this.launch(port)
  }

  async settle(): Promise<void> {}

  /** Lets the server save what it wants to keep. */
  async stop(): Promise<void> {
    const killTimer = setTimeout(() => this.kill(), STOP_LIMIT_MS)
    await this.program?.stop()
    clearTimeout(killTimer)
  }

  async kill(): Promise<void> {
    if (this.program) await kill(this.program)
  }

  async ask(model: string, messages: Message[], maxTokens: number, schema?: Schema): Promise<Timed> {
    const began = performance.now()
    await this.prepare(model)
    const preparedMs = performance.now() - began
    const fields = {
      max_tokens: maxTokens,
      temperature: 0,
      response_format: schema && responseFormat(schema),
    }
    const timed = await streamChat(this.url, { model, messages, ...fields }).catch((cause: unknown) => {
      throw new Error(`${this.name} failed. It wrote:\n${this.log.slice(-2000)}`, { cause })
    })
    return { ...timed, firstMs: preparedMs + timed.firstMs, lastMs: preparedMs + timed.lastMs }
  }

  protected async prepare(_model: string): Promise<void> {}
}

export class Dragoman extends Server {
  readonly #home = this.setup.home ?? scratchFolder()
  readonly #path = this.setup.dragoman ?? CLI

  constructor(
    setup: Setup,
    private readonly draft?: boolean,
    readonly name = draft === false ? "Dragoman, draft = false" : "Dragoman",
  ) {
    super(setup)
  }

  build(): string {
    return `${outputOf(process.execPath, [this.#path, "--version"]).trim()}, at ${this.#path}`
  }

  override settle(): Promise<void> {
    return sleep(SETTLE_MS)
  }

  protected async launch(port: number): Promise<void> {
    const { models, threads, context, settings = "", env } = this.setup
    const lines = Object.entries({ threads, context, parallel: context && STREAMS, draft: this.draft })
      .filter(([, value]) => value !== undefined)
      .map(([key, value]) => `${key} = ${value}`)
    const tables = Object.entries(models).flatMap(([name, path]) => [
      `[models.${name}]`,
      `gguf = '${path}'`,
      ...lines,
      settings,
    ])
    const swapping = Object.keys(models).length > 1 ? ["[server]", "max_loaded = 1"] : []
    writeFileSync(join(this.#home, "dragoman.toml"), [...swapping, ...tables].join("\n"))
    this.program = new Program(process.execPath, [this.#path, "serve", "--port", String(port)], {
      ...GPU_ENV,
      ...env,
      DRAGOMAN_HOME: this.#home,
    })
    await this.program.answering(`${this.url}/health`)
  }
}

export interface LlamaServerVariant {
  name: string
  flags: string[]
  /** Reads the weights into huge pages, as Dragoman does. A CPU decodes faster from those than from a mapped file. */
  hugePages: boolean
}

export class LlamaServer extends Server {
  readonly name: string
  #loaded = Object.keys(this.setup.models)[0] ?? ""

  constructor(
    setup: Setup,
    private readonly path: string,
    private readonly variant: LlamaServerVariant = { name: "llama-server", flags: [], hugePages: true },
  ) {
    super(setup)
    this.name = variant.name
  }

  build(): string {
    const version = /version: .*/.exec(outputOf(this.path, ["--version"], this.setup.env))?.[0]
    return `${version ?? "unknown"}, at ${this.path}`
  }

  /** It keeps nothing across a restart, and can hang at its end if it still has connections. */
  override stop(): Promise<void> {
    return this.kill()
  }

  protected async launch(port: number): Promise<void> {
    const { models, threads, context, env } = this.setup
    const { flags, hugePages } = this.variant
    const args = [
      ...["--model", models[this.#loaded] ?? "", "--port", port, "--offline"],
      ...(threads ? ["--threads", threads] : []),
      ...(context ? ["--parallel", STREAMS, "--ctx-size", context * Number(STREAMS)] : []),
      ...(hugePages ? ["--load-mode", "none"] : []),
      ...flags,
    ]
    accessSync(this.path, constants.X_OK)
    this.program = new Program(this.path, args.map(String), {
      ...GPU_ENV,
      ...env,
      ...(hugePages && { GLIBC_TUNABLES: "glibc.malloc.hugetlb=1" }),
    })
    await this.program.answering(`${this.url}/health`)
  }

  /** A process holds one model, so a swap is a new process, as in its own router mode. */
  protected override async prepare(model: string): Promise<void> {
    if (model === this.#loaded) return
    this.#loaded = model
    await this.stop()
    await this.start()
  }
}

export class Ollama extends Server {
  readonly name = "Ollama"
  readonly #path = join(PEERS, "ollama/bin/ollama")
  readonly #home = scratchFolder()
  #imported = false

  build(): string {
    return packageOf("ollama", "ollama")
  }

  protected async launch(port: number): Promise<void> {
    const { models, threads, context } = this.setup
    const env = {
      HOME: this.#home,
      OLLAMA_HOST: `127.0.0.1:${port}`,
      OLLAMA_NUM_PARALLEL: STREAMS,
      OLLAMA_MAX_LOADED_MODELS: "1",
      OLLAMA_KEEP_ALIVE: "1h",
    }
    this.program = new Program(this.#path, ["serve"], env)
    await this.program.answering(`${this.url}/api/version`)
    for (const [name, path] of this.#imported ? [] : Object.entries(models)) {
      const file = join(this.#home, "Modelfile")
      // Ollama does not run a GGUF's Jinja, so it gets the same ChatML in its own template language.
      const template =
        "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"
      writeFileSync(
        file,
        `FROM ${path}\nTEMPLATE """${template}"""\nPARAMETER num_thread ${threads}\nPARAMETER num_ctx ${context}\nPARAMETER repeat_penalty 1\n`,
      )
      const create = new Program(this.#path, ["create", name, "--file", file], env)
      if ((await create.exited) !== 0) throw new Error(create.output)
    }
    this.#imported = true
    // The others have their first model in memory once they have started.
    await this.ask(Object.keys(models)[0] ?? "", [{ role: "user", content: "Hi" }], 1)
  }
}

import { spawnSync } from "node:child_process"
import { readdirSync, readFileSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { createParser } from "eventsource-parser"
import { request } from "undici"
import { CLI, freePort, PEERS, Program, ROOT, scratchFolder } from "../../test/support/processes.js"
import { GPU_ENV } from "../peers.js"
import type { Contestant, Message, Schema, Setup, Timed } from "./contestant.js"

const STREAMS = "4"

export const LIBRARY = `node-llama-cpp ${JSON.parse(readFileSync(join(ROOT, "node_modules/node-llama-cpp/package.json"), "utf8")).version}`

/** The conda package that a peer was installed from, which names its version and build. */
function packageOf(peer: string, name: string): string {
  return (
    readdirSync(join(PEERS, peer, "conda-meta"))
      .find((file) => file.startsWith(`${name}-`))
      ?.replace(".json", "") ?? "unknown"
  )
}

/** All the servers are asked through the same route, by the same client. */
abstract class Server implements Contestant {
  abstract readonly name: string
  protected program?: Program
  protected url = ""

  constructor(protected readonly setup: Setup) {}

  abstract build(): string
  protected abstract launch(port: number): Promise<void>

  async start(): Promise<void> {
    const port = await freePort()
    this.url = `http://127.0.0.1:${port}`
    await this.launch(port)
  }

  async stop(): Promise<void> {
    // llama-server can hang at its end if it still has connections.
    const killTimer = setTimeout(() => this.program?.stop("SIGKILL"), 60_000)
    await this.program?.stop()
    clearTimeout(killTimer)
  }

  async ask(model: string, messages: Message[], maxTokens: number, schema?: Schema): Promise<Timed> {
    const began = performance.now()
    await this.prepare(model)
    const asked = {
      model,
      messages,
      max_tokens: maxTokens,
      temperature: 0,
      response_format: schema && { type: "json_schema", json_schema: { name: "call", schema } },
      stream: true,
      stream_options: { include_usage: true },
    }
    const { statusCode, body } = await request(`${this.url}/v1/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify(asked),
      headersTimeout: 0,
      bodyTimeout: 0,
    })
    if (statusCode !== 200) throw new Error(`${this.name} answered ${statusCode}: ${await body.text()}`)
    const timed = { firstMs: 0, lastMs: 0, tokens: 0, text: "" }
    const parser = createParser({
      onEvent({ data }) {
        const { choices, usage } = data === "[DONE]" ? { choices: [], usage: undefined } : JSON.parse(data)
        timed.tokens = usage?.completion_tokens ?? timed.tokens
        if (!choices?.[0]?.delta?.content && !choices?.[0]?.finish_reason) return
        timed.lastMs = performance.now() - began
        timed.firstMs ||= timed.lastMs
        timed.text += choices[0].delta?.content ?? ""
      },
    })
    const decoder = new TextDecoder()
    for await (const bytes of body) parser.feed(decoder.decode(bytes, { stream: true }))
    if (timed.tokens === 0)
      throw new Error(`${this.name} wrote nothing:\n${this.program?.output.slice(-2000)}`)
    return timed
  }

  protected async prepare(_model: string): Promise<void> {}
}

export class Dragoman extends Server {
  readonly name: string
  readonly #home = scratchFolder()

  constructor(
    setup: Setup,
    private readonly draft = true,
  ) {
    super(setup)
    this.name = draft ? "Dragoman" : "Dragoman, draft = false"
  }

  build(): string {
    return LIBRARY
  }

  protected async launch(port: number): Promise<void> {
    const { models, threads, context, settings = "" } = this.setup
    const tables = Object.entries(models).map(
      ([name, path]) =>
        `[models.${name}]\ngguf = '${path}'\nthreads = ${threads}\ncontext = ${context}\nparallel = ${STREAMS}\ndraft = ${this.draft}\n${settings}`,
    )
    writeFileSync(join(this.#home, "dragoman.toml"), ["[server]\nmax_loaded = 1", ...tables].join("\n"))
    this.program = new Program(process.execPath, [CLI, "serve", "--port", String(port)], {
      ...GPU_ENV,
      DRAGOMAN_HOME: this.#home,
    })
    await this.program.answering(`${this.url}/health`)
  }
}

export class LlamaServer extends Server {
  readonly name: string
  #loaded = Object.keys(this.setup.models)[0] ?? ""

  constructor(
    setup: Setup,
    private readonly path: string,
    private readonly drafting: "none" | "ngram-mod" = "none",
  ) {
    super(setup)
    this.name = drafting === "none" ? "llama-server" : `llama-server, ${drafting}`
  }

  build(): string {
    const { stdout, stderr } = spawnSync(this.path, ["--version"], { encoding: "utf8", env: GPU_ENV })
    return `${/version: .*/.exec(stdout + stderr)?.[0] ?? "unknown"}, at ${this.path}`
  }

  protected async launch(port: number): Promise<void> {
    const { models, threads, context } = this.setup
    const shape = [
      "--threads",
      threads,
      "--parallel",
      STREAMS,
      "--ctx-size",
      context * Number(STREAMS),
      "--spec-type",
      this.drafting,
      "--load-mode",
      "none",
      "--port",
      port,
    ]
    // Like Dragoman, it reads the weights into huge pages, which a CPU decodes from sooner than from a mapped file.
    this.program = new Program(this.path, ["--model", models[this.#loaded] ?? "", ...shape.map(String)], {
      ...GPU_ENV,
      GLIBC_TUNABLES: "glibc.malloc.hugetlb=1",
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

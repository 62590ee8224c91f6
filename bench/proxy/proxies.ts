import { existsSync, mkdirSync, writeFileSync } from "node:fs"
import { join, relative, resolve } from "node:path"
import { CLI, PEERS, Program, ROOT, scratchFolder } from "../../test/support/processes.js"
import type { Protocol } from "./wire.js"

/** How to ask a proxy for a model behind an upstream of some protocol. */
export interface ClientSetup {
  client: Protocol
  model: string
  headers?: Record<string, string>
}

export interface Contender {
  name: string
  /** What must exist for it to take part. */
  file: string
  start(port: number, upstream: string): Program
  /** Answers 200 once it is ready. */
  health: string
  setups(upstream: string): Partial<Record<Protocol, ClientSetup>>
}

export const KEY = "sk-a-dummy-key-for-the-benchmark-0123456789abcdef"

function homeWith(file: string, text: string): string {
  const home = scratchFolder()
  mkdirSync(join(home, file, ".."), { recursive: true })
  writeFileSync(join(home, file), text)
  return home
}

export const providersToml = (upstream: string): string =>
  `[providers.o]\nprotocol = "openai-chat"\nbase_url = "${upstream}/v1"\n[providers.a]\nprotocol = "anthropic"\nbase_url = "${upstream}"\n`

function dragoman(name: string, file: string): Contender {
  return {
    name,
    file,
    start: (port, upstream) =>
      new Program(process.execPath, [file, "serve", "--port", `${port}`], {
        DRAGOMAN_HOME: homeWith("dragoman.toml", providersToml(upstream)),
      }),
    health: "/health",
    setups: () => ({
      "openai-chat": { client: "anthropic", model: "o/m" },
      anthropic: { client: "openai-chat", model: "a/m" },
    }),
  }
}

export const DRAGOMAN = dragoman("Dragoman", CLI)

/** Another version of Dragoman, in a checkout that has been built. */
export const buildIn = (checkout: string): Contender =>
  dragoman("the other build", resolve(checkout, relative(ROOT, CLI)))

/** The package's `createApp`, served by Hono's server for Node. */
export const LIBRARY: Contender = {
  ...DRAGOMAN,
  name: "library",
  file: join(ROOT, "bench/proxy/library-host.mjs"),
  start: (port, upstream) =>
    new Program(process.execPath, [LIBRARY.file, `${port}`, providersToml(upstream)]),
}

export const PIPE: Contender = {
  name: "byte pipe",
  file: join(ROOT, "bench/proxy/pipe.mjs"),
  start: (port, upstream) => new Program(process.execPath, [PIPE.file, `${port}`, upstream]),
  health: "/health",
  setups: () => ({
    "openai-chat": { client: "openai-chat", model: "m" },
    anthropic: { client: "anthropic", model: "m" },
  }),
}

function switchyardRoute(name: string, format: string, baseUrl: string): string {
  return `
[llm_clients.${name}]
format = "${format}"
base_url = "${baseUrl}"
[targets.${name}]
id = "m-${name}"
llm_client = "${name}"
[routes.${name}]
id = "${name}"
type = "passthrough"
target = "${name}"
`
}

/** Python only starts the server, which is written in Rust and runs on threads of its own. */
const START_SWITCHYARD = `
import signal, sys
from switchyard_rust.server import Server
server = Server(sys.argv[1], int(sys.argv[2]))
signal.pause()
`

const PEER_PROXIES: Contender[] = [
  {
    name: "Switchyard",
    file: join(PEERS, "switchyard"),
    start(port, upstream) {
      const routes = [
        switchyardRoute("o", "openai_chat", `${upstream}/v1`),
        switchyardRoute("a", "anthropic_messages", upstream),
      ]
      const config = join(homeWith("routes.toml", `schema_version = 1\n${routes.join("")}`), "routes.toml")
      return new Program(join(PEERS, "python/bin/python"), ["-c", START_SWITCHYARD, config, `${port}`], {
        PYTHONPATH: this.file,
      })
    },
    health: "/health",
    setups: () => ({
      "openai-chat": { client: "anthropic", model: "o" },
      anthropic: { client: "openai-chat", model: "a" },
    }),
  },
  {
    name: "Portkey",
    file: join(PEERS, "portkey/node_modules/@portkey-ai/gateway/build/start-server.js"),
    start(port) {
      return new Program(process.execPath, [this.file, `--port=${port}`, "--headless"])
    },
    health: "/",
    setups: (upstream) => ({
      anthropic: {
        client: "openai-chat",
        model: "m",
        headers: { "x-portkey-provider": "anthropic", "x-portkey-custom-host": `${upstream}/v1` },
      },
    }),
  },
  {
    name: "claude-code-router",
    file: join(PEERS, "claude-code-router/node_modules/@musistudio/claude-code-router/dist/cli.js"),
    start(port, upstream) {
      const provider = {
        name: "o",
        api_base_url: `${upstream}/v1/chat/completions`,
        api_key: KEY,
        models: ["m"],
      }
      const config = { PORT: port, LOG: false, Providers: [provider], Router: { default: "o,m" } }
      const HOME = homeWith(".claude-code-router/config.json", JSON.stringify(config))
      return new Program(process.execPath, [this.file, "start"], { HOME, TMPDIR: HOME })
    },
    health: "/health",
    setups: () => ({ "openai-chat": { client: "anthropic", model: "m" } }),
  },
  {
    name: "LiteLLM",
    file: join(PEERS, "litellm/bin/litellm"),
    start(port, upstream) {
      const model_list = [
        {
          model_name: "o",
          litellm_params: { model: "hosted_vllm/m", api_base: `${upstream}/v1`, api_key: KEY },
        },
        { model_name: "a", litellm_params: { model: "anthropic/m", api_base: upstream, api_key: KEY } },
      ]
      const config = join(homeWith("config.yaml", JSON.stringify({ model_list })), "config.yaml")
      const args = ["--config", config, "--host", "127.0.0.1", "--port", `${port}`, "--telemetry", "False"]
      return new Program(this.file, args, { LITELLM_MASTER_KEY: KEY, LITELLM_LOCAL_MODEL_COST_MAP: "True" })
    },
    health: "/health/liveliness",
    setups: () => ({
      "openai-chat": { client: "anthropic", model: "o" },
      anthropic: { client: "openai-chat", model: "a" },
    }),
  },
]

export const installedPeers = (): Contender[] => PEER_PROXIES.filter(({ file }) => existsSync(file))

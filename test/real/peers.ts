import { writeFileSync } from "node:fs"
import { join } from "node:path"
import { afterAll } from "vitest"
import { freePort, PEERS, Program, scratchFolder } from "../support/processes.js"

// What scripts/fetch-peers has put in place.

const imported = (repo) => join(PEERS, "home/models", repo, `${repo.split("/")[1]}-Q8_0.gguf`)

export const STARTER = imported("HuggingFaceTB/SmolLM2-135M-Instruct")
export const EMBEDDER = imported("sentence-transformers/all-MiniLM-L6-v2")
export const RERANKER = imported("cross-encoder/ms-marco-MiniLM-L6-v2")
export const LLAMA_SERVER = join(PEERS, "llama-server/bin/llama-server")
export const OLLAMA = join(PEERS, "ollama/bin/ollama")

export const QUESTION = "What is the capital of France?"

const started = []
afterAll(() => Promise.all(started.map((program) => program.stop("SIGKILL"))))

export async function startLlamaServer(shape, model = STARTER) {
  const port = await freePort()
  const url = `http://127.0.0.1:${port}`
  const flags = `--port ${port} ${shape} --threads 1 --temp 0 --predict 12`.split(" ")
  const program = new Program(LLAMA_SERVER, ["--model", model, ...flags])
  started.push(program)
  await program.answering(`${url}/health`)
  return { url, program }
}

const CHATML =
  "{{ range .Messages }}<|im_start|>{{ .Role }}\n{{ .Content }}<|im_end|>\n{{ end }}<|im_start|>assistant\n"

/** Ollama with its default window of 4,096 tokens, and one model, `m`, which it keeps under `home`. */
export async function startOllama(model) {
  const home = scratchFolder()
  const env = { HOME: home, OLLAMA_HOST: `127.0.0.1:${await freePort()}` }
  const program = new Program(OLLAMA, ["serve"], env)
  afterAll(() => program.stop())
  const url = `http://${env.OLLAMA_HOST}`
  await program.answering(`${url}/api/version`)
  writeFileSync(join(home, "Modelfile"), `FROM ${model}\nTEMPLATE """${CHATML}"""\nPARAMETER num_thread 1\n`)
  const create = new Program(OLLAMA, ["create", "m", "--file", join(home, "Modelfile")], env)
  if ((await create.exited) !== 0) throw new Error(create.output)
  return { url, home, program }
}

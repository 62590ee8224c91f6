import { join } from "node:path"
import { afterAll } from "vitest"
import { freePort, PEERS, Program } from "../support/processes.js"

// What scripts/fetch-peers has put in place.

const imported = (repo) => join(PEERS, "home/models", repo, `${repo.split("/")[1]}-Q8_0.gguf`)

export const STARTER = imported("HuggingFaceTB/SmolLM2-135M-Instruct")
export const EMBEDDER = imported("sentence-transformers/all-MiniLM-L6-v2")
export const RERANKER = imported("cross-encoder/ms-marco-MiniLM-L6-v2")
export const LLAMA_SERVER = join(PEERS, "llama-server/bin/llama-server")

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

import { join } from "node:path"
import { PEERS } from "../support/processes.js"

// What scripts/fetch-peers has put in place.

const imported = (repo) => join(PEERS, "home/models", repo, `${repo.split("/")[1]}-Q8_0.gguf`)

export const STARTER = imported("HuggingFaceTB/SmolLM2-135M-Instruct")
export const EMBEDDER = imported("sentence-transformers/all-MiniLM-L6-v2")
export const RERANKER = imported("cross-encoder/ms-marco-MiniLM-L6-v2")
export const LLAMA_SERVER = join(PEERS, "llama-server/bin/llama-server")

export const QUESTION = "What is the capital of France?"

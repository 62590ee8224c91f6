import { createHash } from "node:crypto"
import { readFileSync } from "node:fs"
import { join } from "node:path"
import { GoogleGenAI } from "@google/genai"
import { anthropic, openai } from "./clients.js"
import { scratchFolder } from "./processes.js"

/** Bytes in which no stretch repeats, so that a piece at a wrong offset shows. */
export function noise(length: number) {
  return createHash("shake256", { outputLength: length }).update("seed").digest()
}

/** Compared in place of large contents, whose differences would take long to print. */
export const digest = (bytes) => createHash("sha256").update(new Uint8Array(bytes)).digest("hex")

/** Each vendor's SDK behind one interface. `upload` gives the name by which a request refers to the file. */
export function fileClients(url, apiKey) {
  const sdk = {
    openai: openai(url, { apiKey }),
    anthropic: anthropic(url, { apiKey }),
    gemini: new GoogleGenAI({ apiKey, httpOptions: { baseUrl: url } }),
  }
  const fileOf = (content, name, type) => new File([content], name, { type })
  const upload = {
    async openai(content, name = "notes.txt", type = "application/octet-stream") {
      return (await sdk.openai.files.create({ file: fileOf(content, name, type), purpose: "user_data" })).id
    },
    async anthropic(content, name = "notes.txt", type = "application/octet-stream") {
      return (await sdk.anthropic.files.upload({ file: fileOf(content, name, type) })).id
    },
    async gemini(content, name = "notes.txt", type = "application/octet-stream") {
      const file = fileOf(content, name, type)
      return (await sdk.gemini.files.upload({ file, config: { displayName: name } })).uri
    },
  }
  const download = {
    openai: async (id) => (await sdk.openai.files.content(id)).arrayBuffer(),
    anthropic: async (id) => (await sdk.anthropic.files.download(id)).arrayBuffer(),
    async gemini(file) {
      const downloadPath = join(scratchFolder(), "download")
      await sdk.gemini.files.download({ file, downloadPath })
      return readFileSync(downloadPath)
    },
  }
  const question = "What does it say?"
  const ask = {
    chat: (model, file_id) =>
      sdk.openai.chat.completions.create({
        model,
        messages: [
          {
            role: "user",
            content: [
              { type: "file", file: { file_id } },
              { type: "text", text: question },
            ],
          },
        ],
      }),
    responses: (model, file_id) =>
      sdk.openai.responses.create({
        model,
        input: [
          {
            role: "user",
            content: [
              { type: "input_file", file_id },
              { type: "input_text", text: question },
            ],
          },
        ],
      }),
    anthropic: (model, file_id) =>
      sdk.anthropic.messages.create({
        model,
        max_tokens: 50,
        messages: [
          {
            role: "user",
            content: [
              { type: "document", source: { type: "file", file_id } },
              { type: "text", text: question },
            ],
          },
        ],
      }),
    gemini: (model, fileUri) =>
      sdk.gemini.models.generateContent({ model, contents: [{ fileData: { fileUri } }, question] }),
  }
  return { ...sdk, upload, download, ask }
}

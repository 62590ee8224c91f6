import { EngineProcess } from "../engine/process/engine-process.js"
import type { Methods } from "../engine/process/protocol.js"

/** Makes one call to llama.cpp in a process of its own, since a bad driver or file can abort that process. */
export async function askEngine<Name extends "detectHardware" | "checkModel">(
  method: Name,
  params: Parameters<Methods[Name]>[0],
): Promise<ReturnType<Methods[Name]>> {
  const child = new EngineProcess(() => {})
  return child.call(method, params).finally(() => child.kill())
}

import { readFile } from "node:fs/promises"
import { builtFile } from "../built.js"

export function inspectorPage(): Promise<string> {
  return readFile(builtFile("inspector.html"), "utf8")
}

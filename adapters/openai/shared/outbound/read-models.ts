import { type JsonObject, stringsUnder } from "../../../util/json.js"

export function readModelIds(body: JsonObject): string[] {
  return stringsUnder(body.data, "id")
}

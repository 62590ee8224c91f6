import { isDeepStrictEqual } from "node:util"
import { type JsonObject, lookup } from "../../../../adapters/util/json.js"
import { PRESETS } from "../../../config/presets.js"
import { isSecret } from "../../../util/redact.js"
import { freeName } from "../free-name.js"
import type { ConvertedDeployment } from "./convert-deployment.js"
import type { ProviderDraft } from "./convert-provider.js"

/** Records what a person must know or do about a model or a setting. */
export type Note = (subject: string, text: string) => void

interface ModelTable extends JsonObject {
  aliases?: string[]
  fallback?: string[]
}

/** A list of one is written as its member. */
function oneOrMany(values: (string | undefined)[]): string | string[] | undefined {
  const distinct = [...new Set(values)].filter((value) => value !== undefined)
  return distinct.length > 1 ? distinct : distinct[0]
}

/** Whether the deployments differ only in their key, or only in their address. One provider then serves them all. */
function canJoin(deployments: ConvertedDeployment[]): boolean {
  const alike = (pick: (one: ConvertedDeployment) => unknown): boolean =>
    deployments.every((one) => isDeepStrictEqual(pick(one), pick(deployments[0] ?? one)))
  const differOnlyIn = (field: "key" | "base_url"): boolean =>
    deployments.every(({ provider }) => provider[field]) &&
    alike(({ order, table, provider }) => [order, table, { ...provider, [field]: undefined }])
  return differOnlyIn("key") || differOnlyIn("base_url")
}

/** The `[providers]` and `[models]` of the new file. */
export class Tables {
  readonly providers = new Map<string, JsonObject>()
  readonly models = new Map<string, ModelTable>()
  /** A literal key in LiteLLM's file is not copied. Each gets a variable, for the user to set. */
  readonly #variableByKey = new Map<string, string>()

  constructor(
    /** The deployments by `model_name`. A name that we generate must not collide with one of LiteLLM's. */
    private readonly groups: ReadonlyMap<string, ConvertedDeployment[]>,
    private readonly note: Note,
  ) {}

  /** LiteLLM balances the deployments of one name. Those that cannot share a provider become fallbacks. */
  addGroup(name: string, deployments: ConvertedDeployment[]): void {
    if (deployments.some(({ table }) => table.model.includes("*")))
      return this.#addWildcard(name, deployments)
    const joined = deployments.length > 1 && canJoin(deployments)
    const members = joined
      ? [deployments]
      : deployments.toSorted((a, b) => a.order - b.order).map((one) => [one])
    const [first, ...later] = members.map((member, at) => {
      const isTaken = (other: string): boolean =>
        this.models.has(other) || (other !== name && this.groups.has(other))
      const own = freeName(name.replaceAll("*", "any"), isTaken)
      const aliases = at === 0 && own !== name ? [name] : undefined
      const table: ModelTable = { provider: this.#provider(name, member), ...member[0]?.table, aliases }
      this.models.set(own, table)
      return { own, table }
    })
    if (!first || later.length === 0) return
    first.table.fallback = later.map(({ own }) => own)
    this.note(
      name,
      `its deployments are tried in order, and not balanced: ${first.table.fallback.join(", ")} follow`,
    )
  }

  /** A provider serves `NAME/ID` for any id, which is what `NAME/*` does in LiteLLM. */
  #addWildcard(name: string, deployments: ConvertedDeployment[]): void {
    const wanted = /^([^*/]+)\/\*$/.exec(name)?.[1]
    const joined = canJoin(deployments) ? deployments : deployments.slice(0, 1)
    const provider = this.#provider(name, joined, wanted)
    if (joined.length < deployments.length) this.note(name, "only its first deployment was converted")
    if (provider !== wanted || deployments[0]?.table.model !== "*")
      this.note(name, `clients must ask for ${provider}/ID`)
    const { model: _, ...settings } = deployments[0]?.table ?? { model: "" }
    if (Object.values(settings).some(Boolean)) this.note(name, "its settings and prices were not converted")
  }

  #provider(model: string, deployments: ConvertedDeployment[], wanted?: string): string {
    const drafts = deployments.map(({ provider }) => provider)
    const [{ name, rest } = { name: "", rest: {} }] = drafts
    const keys = oneOrMany(drafts.map((draft) => this.#variable(model, draft)))
    const table = {
      ...rest,
      base_url: oneOrMany(drafts.map(({ base_url }) => base_url)),
      api_key_env: keys === lookup(PRESETS, name)?.api_key_env ? undefined : keys,
    }
    const same = [...this.providers].find(
      ([other, its]) => isDeepStrictEqual(its, table) && other === (wanted ?? other),
    )
    const own = same?.[0] ?? freeName(wanted ?? name, (other) => this.providers.has(other))
    this.providers.set(own, table)
    return own
  }

  #variable(model: string, { name, key }: ProviderDraft): string | undefined {
    if (!key || "variable" in key) return key?.variable
    if (!isSecret(key.literal)) return undefined
    const named = [...this.groups.values()]
      .flat()
      .map(({ provider: { key } }) => key && "variable" in key && key.variable)
    const taken = [...named, ...this.#variableByKey.values()]
    const variable =
      this.#variableByKey.get(key.literal) ??
      freeName(`${name.toUpperCase().replace(/\W/g, "_")}_KEY`, (other) => taken.includes(other), "_")
    this.#variableByKey.set(key.literal, variable)
    this.note(model, `put its api_key in the variable ${variable}`)
    return variable
  }
}

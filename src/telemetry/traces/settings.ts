import { lookup } from "../../../adapters/util/json.js"

export type Variables = Record<string, string | undefined>

/** OpenTelemetry's standard variables, as far as they apply to us. */
export interface TraceSettings {
  url: string
  protocol: "http/protobuf" | "http/json"
  /** Both are lists of `name=value`, in which a later one wins. */
  headers: string
  resource: string
  /** `ratio` is the share of requests that are traced. */
  sampler: { followsParent: boolean; ratio: number }
  batchDelayMs?: number
}

/** `undefined` if traces are off. Throws if the variables ask for something that we cannot do. */
export function readTraceSettings(env: Variables): TraceSettings | undefined {
  const read = (name: string): string | undefined => env[`OTEL_${name}`]?.trim() || undefined
  const exporters = read("TRACES_EXPORTER")?.toLowerCase()
  const [base, own] = [read("EXPORTER_OTLP_ENDPOINT"), read("EXPORTER_OTLP_TRACES_ENDPOINT")]
  const wanted = exporters ? exporters.includes("otlp") : base || own
  if (!wanted || read("SDK_DISABLED")?.toLowerCase() === "true") return undefined

  const url = own ?? `${(base ?? "http://localhost:4318").replace(/\/$/, "")}/v1/traces`
  if (!/^https?:\/\//.test(url) || !URL.canParse(url))
    throw new Error("the OTLP endpoint must be a URL that starts with http:// or https://")
  const protocol = read("EXPORTER_OTLP_TRACES_PROTOCOL") ?? read("EXPORTER_OTLP_PROTOCOL") ?? "http/protobuf"
  if (protocol !== "http/protobuf" && protocol !== "http/json")
    throw new Error(`the OTLP protocol is "${protocol}", and must be http/protobuf or http/json`)
  const sampler = read("TRACES_SAMPLER")?.toLowerCase() ?? "parentbased_always_on"
  const root = sampler.replace(/^parentbased_/, "")
  const ratios = { always_on: 1, always_off: 0, traceidratio: Number(read("TRACES_SAMPLER_ARG") ?? 1) }
  const ratio = lookup(ratios, root)
  if (ratio === undefined)
    throw new Error(
      `OTEL_TRACES_SAMPLER is "${sampler}", and must be one of ${Object.keys(ratios).join(", ")}, with or without parentbased_`,
    )
  if (!(ratio >= 0 && ratio <= 1)) throw new Error("OTEL_TRACES_SAMPLER_ARG must be from 0 to 1")
  const service = read("SERVICE_NAME")
  return {
    url,
    protocol,
    headers: [read("EXPORTER_OTLP_HEADERS"), read("EXPORTER_OTLP_TRACES_HEADERS")].join(),
    resource: [
      "service.name=dragoman",
      read("RESOURCE_ATTRIBUTES"),
      service && `service.name=${encodeURIComponent(service)}`,
    ].join(),
    sampler: { followsParent: root !== sampler, ratio },
    batchDelayMs: Number(read("BSP_SCHEDULE_DELAY")) || undefined,
  }
}
